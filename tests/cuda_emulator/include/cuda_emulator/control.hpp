/// What a test can set on the emulated machine, and ask of it. Needs no CUDA header.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>

namespace cuda_emulator {

/// The order in which queued work, blocks and threads run. CUDA allows every one of them, and each
/// hides some bugs, so run all four.
enum class schedule {
  lazy,          ///< Only the work that a wait depends on. Blocks and threads run forwards.
  oldest_first,  ///< The oldest stream that can move. Blocks run backwards, threads forwards.
  newest_first,  ///< The newest stream that can move. Blocks and threads run backwards.
  shuffled,      ///< Streams, blocks, warps and lanes in a seeded random order.
};

inline constexpr std::array all_schedules = {schedule::lazy, schedule::oldest_first,
                                             schedule::newest_first, schedule::shuffled};

/// The enumerator's own name.
std::string_view name_of(schedule order);

/// The schedule named by CUDA_EMULATOR_SCHEDULE, or `lazy` if that is not set.
schedule default_schedule();

struct settings {
  schedule order = default_schedule();
  std::uint32_t seed = 1;  ///< For `schedule::shuffled`.
  bool has_driver = true;
  int devices = 2;
  std::size_t device_bytes = std::size_t{4} << 30;  ///< The memory of each device.
  /// Whether managed memory may exceed that, and be prefetched. Not so under WSL, for example,
  /// where the host must also leave managed memory alone while any kernel is unfinished.
  bool can_oversubscribe = true;
  int compute_capability = 90;
  /// The most shared memory that a block may have, once its kernel has opted in.
  std::size_t shared_bytes = std::size_t{227} << 10;
  /// How much of that every kernel's `__shared__` variables are said to take. The emulator cannot
  /// measure them.
  std::size_t static_shared_bytes = 0;
  bool has_kernel_code = true;  ///< Whether the program has code that the devices can run.
  bool is_integrated = false;   ///< As on a Jetson, whose GPU has no memory of its own.
  /// Whether kernels can use ordinary host memory, through the host's page tables, as on Grace
  /// Hopper.
  bool uses_host_page_tables = false;
  bool has_memory_pools = true;
  bool has_context_events = true;  ///< cuCtxRecordEvent, which drivers have had since 12.5.

  /// Injected failures. Each counts from 0 at `reset`, and happens once.
  /// @{
  /// This allocation of memory, a stream or an event reports that memory has run out.
  std::optional<std::size_t> failed_allocation = {};
  /// This launch is refused. The device remains usable.
  std::optional<std::size_t> refused_launch = {};
  /// This kernel faults when it runs. The error is sticky: every later call returns it.
  std::optional<std::size_t> faulting_launch = {};
  /// @}

  /// 2 MiB, as on every real GPU. A device of less than 64 MiB is a scale model, with 32 blocks.
  std::size_t managed_block_bytes() const;
};

/// What became of the pages of managed memory.
struct migrations {
  std::size_t bytes_to_device = 0;
  std::size_t bytes_to_host = 0;
  std::size_t device_faults = 0;  ///< Pages that the device touched before they were there.
  std::size_t evictions = 0;      ///< Blocks whose pages had to make room.
  std::size_t split_blocks = 0;   ///< Whole blocks that advice has ended in.
};

/// Calls made since `reset`. A launch or a copy that is captured counts then, and not again when
/// its graph is launched.
struct activity {
  std::size_t calls = 0;        ///< Of any runtime function.
  std::size_t allocations = 0;  ///< Of memory, streams and events, failed ones included.
  std::size_t managed_allocations = 0;
  /// Of kernels. A device-wide algorithm of Thrust or CUB counts as one.
  std::size_t launches = 0;
  std::size_t graph_launches = 0;
  std::size_t global_atomics = 0;  ///< Outside shared memory, by the kernels that have run.
  std::size_t blocks = 0;          ///< Of all launches.
  std::size_t waits = 0;         ///< Times that the host waited for a stream, an event or a device.
  std::size_t device_waits = 0;  ///< Times that it waited for a whole device, as cudaFree does.
  std::set<int> contexts{};      ///< The devices on which a context was made.
  /// Copies, counted when they are queued.
  /// @{
  std::size_t copies_to_device = 0;
  std::size_t copies_to_host = 0;
  std::size_t bytes_to_device = 0;
  std::size_t bytes_to_host = 0;
  std::size_t pageable_bytes = 0;  ///< Those of both that the driver would have to stage.
  /// @}
  migrations pages{};
  /// The most that one device held at once, without the managed blocks that it could take back for
  /// free.
  std::size_t peak_device_bytes = 0;
};

/// Finishes queued work, then starts afresh as a new process would: no sticky error, no activity.
/// Memory, streams and events stay alive.
void reset(const settings& next = {});

activity activity_so_far();

/// Allocations, pools, streams, events and graphs that have not been released.
std::size_t live_objects();
/// The allocations alone.
std::size_t live_allocations();

}  // namespace cuda_emulator

/// Where each page of managed memory is. A page is protected from whichever side does not have it,
/// so every touch that would fault on real hardware faults here, and moves the page.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "cuda_emulator/control.hpp"

namespace cuda_emulator {

inline constexpr int max_devices = 16;

enum class side : std::uint8_t { host, device };

/// As NVIDIA's driver does, it evicts the page that arrived first, however often that is touched,
/// and never evicts plain device memory. A page only ever visits the device that allocated it.
class pager {
 public:
  pager();
  ~pager();

  /// Starts the counts again, for devices of this size.
  void reset(std::size_t device_bytes);
  void report(activity& seen) const;

  /// New pages are nowhere, and cost nothing to the first side that wants them.
  void adopt(std::span<std::byte> pages, int device);
  void forget(std::span<std::byte> pages);

  void set_plain_bytes(int device, std::size_t bytes);
  std::size_t free_bytes(int device) const;

  /// Says whose the touches are from now on.
  void set_device_running(bool running);

  /// While the host is locked out, its touching any managed page is fatal.
  void lock_out_host(bool is_locked_out);

  /// Both widen the range to whole pages.
  void prefetch(const void* start, std::size_t bytes, side target);
  void advise(const void* start, std::size_t bytes, cudaMemoryAdvise advice);

 private:
  class tables;

  std::unique_ptr<tables> tables_;
};

}  // namespace cuda_emulator

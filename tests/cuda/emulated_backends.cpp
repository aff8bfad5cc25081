#include <utility>

#include "cuda/callers_stream.hpp"
#include "cuda_emulator/control.hpp"
#include "support/backends.hpp"

namespace densefold::test {
namespace {

bool may_use_managed_memory = false;

/// Holds every test to what only the emulator can see.
class runtime_audit : public ::testing::EmptyTestEventListener {
  void OnTestEnd(const ::testing::TestInfo&) override {
    EXPECT_EQ(cuda_emulator::live_objects(), 0) << "memory, streams or events were leaked";
    // The same tests run on shared GPUs, which too much managed memory can hang.
    if (!std::exchange(may_use_managed_memory, false)) {
      EXPECT_EQ(cuda_emulator::activity_so_far().managed_allocations, 0);
    }
    cuda_emulator::reset();
  }
};

[[maybe_unused]] const bool is_audited = [] {
  ::testing::UnitTest::GetInstance()->listeners().Append(new runtime_audit);
  return true;
}();

}  // namespace

bool is_emulated() { return true; }

std::vector<backend_case> backends_under_test() {
  using cuda_emulator::schedule;
  const auto under = [](schedule order, std::uint64_t chunk_events, gpu_memory mode,
                        gpu_cells cells) {
    const bool is_managed = mode == gpu_memory::managed;
    const auto prepare = [=] {
      cuda_emulator::reset({.order = order});
      may_use_managed_memory = is_managed;
    };
    return backend_case{"cuda_" + std::string(name_of(order)) + (is_managed ? "_managed" : ""),
                        "cuda",
                        {.chunk_events = chunk_events, .memory = mode, .cells = cells},
                        prepare,
                        false};
  };
  // Small chunks bring out the upload buffers' turns and the reuse of planes on small inputs.
  return {under(schedule::lazy, 0, gpu_memory::device, gpu_cells::automatic),
          under(schedule::oldest_first, 2000, gpu_memory::managed, gpu_cells::wide),
          under(schedule::newest_first, 1000, gpu_memory::device, gpu_cells::automatic),
          under(schedule::shuffled, 5000, gpu_memory::device, gpu_cells::narrow)};
}

}  // namespace densefold::test

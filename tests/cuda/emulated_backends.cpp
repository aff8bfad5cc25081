#include <utility>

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

std::vector<backend_case> backends_under_test() {
  using cuda_emulator::schedule;
  const auto under = [](schedule order, std::uint64_t chunk_events) {
    return backend_case{"cuda_" + std::string(name_of(order)),
                        "cuda",
                        {.chunk_events = chunk_events},
                        [order] { cuda_emulator::reset({.order = order}); },
                        false};
  };
  const backend_case managed{"cuda_managed",
                             "cuda",
                             {.chunk_events = 2000, .memory = gpu_memory::managed},
                             [] {
                               cuda_emulator::reset({.order = schedule::shuffled, .seed = 2});
                               may_use_managed_memory = true;
                             },
                             false};
  // Small chunks bring out the upload buffers' turns and the reuse of planes on small inputs.
  return {under(schedule::lazy, 0), under(schedule::oldest_first, 1000),
          under(schedule::newest_first, 5000), under(schedule::shuffled, 0), managed};
}

}  // namespace densefold::test

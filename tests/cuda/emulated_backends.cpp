#include "cuda_emulator/control.hpp"
#include "support/backends.hpp"

namespace densefold::test {

std::vector<backend_case> backends_under_test() {
  using cuda_emulator::schedule;
  const auto under = [](schedule order, std::uint64_t chunk_events) {
    return backend_case{"cuda_" + std::string(name_of(order)),
                        "cuda",
                        {.chunk_events = chunk_events},
                        [order] { cuda_emulator::reset({.order = order}); },
                        false};
  };
  // Small chunks bring out the upload buffers' turns and the reuse of planes on small inputs.
  return {under(schedule::lazy, 0), under(schedule::oldest_first, 1000),
          under(schedule::newest_first, 5000), under(schedule::shuffled, 0)};
}

}  // namespace densefold::test

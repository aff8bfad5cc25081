#include <hwy/targets.h>

#include "remote/running_server.hpp"
#include "support/backends.hpp"

namespace densefold::test {

std::vector<backend_case> backends_under_test() {
  const auto use = [](std::int64_t target) {
    return [target] { hwy::SetSupportedTargetsForTest(target); };
  };
  constexpr std::int64_t best = 0;
  use(best)();

  std::vector<backend_case> cases = {{"reference", "reference"}};
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    const std::string label = std::string("cpu_") + hwy::TargetName(target);
    cases.push_back({label, "cpu", {.threads = 1}, use(target)});
    // Small chunks bring out the threads, and their seams, on small inputs.
    cases.push_back(
        {label + "_3_threads", "cpu", {.threads = 3, .chunk_events = 200}, use(target)});
  }
  cases.push_back({"cpu_2_threads", "cpu", {.threads = 2}, use(best)});
  static const running_server shared({.backend = "cpu", .context = {.threads = 2}});
  cases.push_back({"unix", shared.name, {}, use(best)});
#ifdef DENSEFOLD_HAS_COMMAND
  cases.push_back({"runner", "runner:cpu", {}, use(best)});
#endif
  cases.push_back({"cuda", "cuda", {}, use(best), false});
  cases.push_back({"cuda_small_chunks", "cuda", {.chunk_events = 200}, use(best), false});
  return cases;
}

}  // namespace densefold::test

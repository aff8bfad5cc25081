// The CPU backend: an engine for each operation, with Highway kernels and a pool of threads.

#include <hwy/targets.h>

#include "base/errors.hpp"
#include "cpu/accumulate/engine.hpp"
#include "cpu/engines.hpp"
#include "cpu/fold/engine.hpp"
#include "cpu/resources.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/engine_set.hpp"
#include "dispatch/host_finish.hpp"
#include "dispatch/host_survey.hpp"

namespace densefold::detail {
namespace cpu {
namespace {

class cpu_backend final : public engine_set<backend, resources, fold_engine, highest_bit_engine,
                                            prompt_engine, host_survey, accumulate_engine,
                                            one_push_engine<splat_operation, splat_engine>,
                                            one_push_engine<hats_operation, hats_engine>,
                                            one_push_engine<filter_operation, filter_engine>,
                                            one_push_engine<finish_operation, host_finish>> {
 public:
  using engine_set::engine_set;

  std::string_view name() const override { return "cpu"; }
  backend_capabilities capabilities() const override { return {.uses_threads = true}; }
};

}  // namespace
}  // namespace cpu

std::unique_ptr<backend> open_cpu_backend(backend_settings settings) {
  return std::make_unique<cpu::cpu_backend>(settings);
}

std::string describe_cpu_backend() {
  const unsigned threads = thread_count(0);
  return concat(hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()), ", ", threads,
                threads == 1 ? " thread" : " threads");
}

}  // namespace densefold::detail

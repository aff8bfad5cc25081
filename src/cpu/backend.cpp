// The CPU backend: an engine for each operation, with Highway kernels and a pool of threads.

#include <hwy/targets.h>

#include "base/errors.hpp"
#include "cpu/engines.hpp"
#include "cpu/fold/engine.hpp"
#include "cpu/fold/fleet.hpp"
#include "cpu/resources.hpp"
#include "cpu/stream.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/host_backend.hpp"
#include "dispatch/job/host_finish.hpp"
#include "dispatch/job/host_job.hpp"
#include "dispatch/job/host_survey.hpp"

namespace densefold::detail {
namespace cpu {
namespace {

struct job_engine : host_job {
  explicit job_engine(resources& shared)
      : host_job(shared, [](backend_settings settings) -> std::unique_ptr<host_kernels> {
          return std::make_unique<job_kernels>(std::move(settings));
        }) {}
};

class cpu_backend final
    : public host_backend<resources, fold_engine, highest_bit_engine, prompt_engine, host_survey,
                          job_engine, filter_engine, host_finish, fleet_engine> {
 public:
  using host_backend::host_backend;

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

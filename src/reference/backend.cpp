#include "dispatch/backends.hpp"
#include "dispatch/host_backend.hpp"
#include "dispatch/job/host_finish.hpp"
#include "dispatch/job/host_job.hpp"
#include "reference/engines.hpp"
#include "reference/stream.hpp"

namespace densefold::detail {
namespace reference {
namespace {

struct job_engine : host_job {
  explicit job_engine(backend_settings& shared)
      : host_job(shared, [](backend_settings settings) -> std::unique_ptr<host_kernels> {
          return std::make_unique<job_kernels>(settings);
        }) {}
};

class reference_backend final
    : public host_backend<backend_settings, fold_engine, highest_bit_engine, prompt_engine,
                          survey_engine, job_engine, filter_engine, host_finish, fleet_engine> {
 public:
  using host_backend::host_backend;

  std::string_view name() const override { return "reference"; }
};

}  // namespace
}  // namespace reference

std::unique_ptr<backend> open_reference_backend(backend_settings settings) {
  settings.pool = {};
  return std::make_unique<reference::reference_backend>(settings);
}

}  // namespace densefold::detail

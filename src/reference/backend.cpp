#include "dispatch/backends.hpp"
#include "dispatch/engine_set.hpp"
#include "dispatch/host_finish.hpp"
#include "reference/engines.hpp"

namespace densefold::detail {
namespace reference {
namespace {

class reference_backend final
    : public engine_set<backend, backend_settings, fold_engine, highest_bit_engine, prompt_engine,
                        survey_engine, accumulate_engine,
                        one_push_engine<splat_operation, splat_engine>,
                        one_push_engine<hats_operation, hats_engine>,
                        one_push_engine<filter_operation, filter_engine>,
                        one_push_engine<finish_operation, host_finish>> {
 public:
  using engine_set::engine_set;

  std::string_view name() const override { return "reference"; }
};

}  // namespace
}  // namespace reference

std::unique_ptr<backend> open_reference_backend(backend_settings settings) {
  settings.pool = {};
  return std::make_unique<reference::reference_backend>(settings);
}

}  // namespace densefold::detail

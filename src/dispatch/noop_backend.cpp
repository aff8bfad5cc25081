#include "dispatch/backends.hpp"
#include "dispatch/engine_set.hpp"

namespace densefold::detail {
namespace {

struct idle_engine {
  explicit idle_engine(backend_settings&) {}

  template <class Operation>
  void run(const Operation&, buffers, const input&, outcome&) {}
  void begin(const job_operation&, buffers) {}
  void push(const input&) {}
  void pull(const pull_request&, stream_progress&) {}
};

/// Goes through all the dispatch that a real backend does. Outputs are left as they were.
class noop_backend final
    : public engine_set<backend, backend_settings, idle_engine, idle_engine, idle_engine,
                        idle_engine, idle_engine, idle_engine, idle_engine, idle_engine> {
 public:
  using engine_set::engine_set;

  std::string_view name() const override { return "noop"; }
  backend_capabilities capabilities() const override { return {.computes = false}; }
};

}  // namespace

std::unique_ptr<backend> open_noop_backend(backend_settings settings) {
  return std::make_unique<noop_backend>(settings);
}

}  // namespace densefold::detail

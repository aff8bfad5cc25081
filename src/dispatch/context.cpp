#include "densefold/context.hpp"

#include <cstdlib>
#include <utility>

#include "base/errors.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/dispatcher.hpp"

namespace densefold {

std::string_view detail::name_or_default(std::string_view name) {
  if (!name.empty()) return name;
  const char* chosen = std::getenv("DENSEFOLD_BACKEND");
  return chosen != nullptr && *chosen != '\0' ? chosen : "cpu";
}

context context::open(std::string_view name, const context_options& options) {
  return context(std::make_unique<detail::dispatcher>(detail::name_or_default(name), options));
}

context::context(std::unique_ptr<detail::dispatcher> dispatcher)
    : dispatcher_(std::move(dispatcher)) {}
context::context(context&&) noexcept = default;
context& context::operator=(context&&) noexcept = default;
context::~context() = default;

std::string_view context::name() const { return dispatcher_->name(); }

const context_options& context::options() const { return dispatcher_->options(); }

backend_capabilities context::capabilities() const { return dispatcher_->capabilities(); }

const report& context::last_report() const { return dispatcher_->report(); }

storage context::allocate(std::uint64_t size_bytes, memory_kind memory) {
  return dispatcher_->allocate(size_bytes, memory);
}

void context::copy(bytes_view from, mutable_bytes_view to) {
  // The report stays that of the latest operation.
  const call_costs costs = dispatcher_->report().costs;
  dispatcher_->copy(from, to);
  dispatcher_->report().costs = costs;
}

std::vector<backend_info> list_backends() {
  const backend_info cuda = detail::probe_cuda_backend();
  std::vector<backend_info> all{
      {"cpu", true, detail::describe_cpu_backend()},
      cuda,
      {"auto", true, "cpu or cuda for each call, by its size and where its data lives"},
      {"reference", true, "plain loops on one thread, for checking the others"},
      {"noop", true, "computes nothing: the cost of dispatch alone", false},
  };
  for (backend_info& each : detail::list_runners(cuda)) all.push_back(std::move(each));
  return all;
}

std::string_view version() {
  static const std::string text = detail::concat(
      DENSEFOLD_VERSION_MAJOR, '.', DENSEFOLD_VERSION_MINOR, '.', DENSEFOLD_VERSION_PATCH);
  return text;
}

}  // namespace densefold

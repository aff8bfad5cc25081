#pragma once

#include <cstddef>
#include <tuple>
#include <utility>
#include <variant>

#include "dispatch/backend.hpp"

namespace densefold::detail {

/// Makes a backend from engines: one for each alternative of `operation`, in that order. An engine
/// is constructed from the backend's `Resources&`, and has `run` as a backend does, but for its own
/// kind of operation. The job's also has `begin`, `push` and `pull`.
template <class Interface, class Resources, class... Engines>
class engine_set : public Interface {
  static_assert(sizeof...(Engines) == std::variant_size_v<operation>);

 public:
  template <class... Arguments>
  explicit engine_set(Arguments&&... arguments)
      : resources_(std::forward<Arguments>(arguments)...), engines_(resources_for<Engines>()...) {}

  void run(const operation& op, buffers arguments, const input& in, outcome& result) override {
    run_from<0>(op, arguments, in, result);
  }

  void begin(const job_operation& job, buffers arguments) override { jobs().begin(job, arguments); }
  void push(const input& in) override { jobs().push(in); }
  void pull(const pull_request& request, stream_progress& progress) override {
    jobs().pull(request, progress);
  }

 protected:
  Resources& resources() { return resources_; }
  auto& jobs() { return std::get<operation(job_operation{}).index()>(engines_); }

 private:
  template <class>
  Resources& resources_for() {
    return resources_;
  }

  template <std::size_t I>
  void run_from(const operation& op, buffers arguments, const input& in, outcome& result) {
    if (op.index() == I)
      return std::get<I>(engines_).run(*std::get_if<I>(&op), arguments, in, result);
    if constexpr (I + 1 < sizeof...(Engines)) run_from<I + 1>(op, arguments, in, result);
  }

  Resources resources_;
  std::tuple<Engines...> engines_;
};

}  // namespace densefold::detail

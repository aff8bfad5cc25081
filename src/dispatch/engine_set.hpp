#pragma once

#include <cstddef>
#include <tuple>
#include <utility>
#include <variant>

#include "base/errors.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail {

/// Makes a backend from engines: one for each alternative of `operation`, in that order. An engine
/// is constructed from the backend's `Resources&`, and has `begin`, `push` and `finish` as a
/// backend does, except that `begin` takes its own kind of operation. One that streams also has a
/// `step` for each kind of step.
template <class Interface, class Resources, class... Engines>
class engine_set : public Interface {
  static_assert(sizeof...(Engines) == std::variant_size_v<operation>);

 public:
  template <class... Arguments>
  explicit engine_set(Arguments&&... arguments)
      : resources_(std::forward<Arguments>(arguments)...), engines_(resources_for<Engines>()...) {}

  void begin(const operation& op, buffers arguments) override {
    active_ = op.index();
    with_engine(active_, [&]<std::size_t I>(auto& engine) {
      engine.begin(*std::get_if<I>(&op), arguments);
    });
  }

  void push(const input& in) override {
    with_engine(active_, [&]<std::size_t>(auto& engine) { engine.push(in); });
  }

  void step(const stream_step& next, outcome& result) override {
    with_engine(active_, [&]<std::size_t>(auto& engine) {
      if constexpr (requires { engine.step(take_step{}, result); }) {
        std::visit([&](const auto& kind) { engine.step(kind, result); }, next);
      } else {
        fail<argument_error>(this->name(), ": this operation cannot be streamed");
      }
    });
  }

  void finish(outcome& result) override {
    with_engine(active_, [&]<std::size_t>(auto& engine) { engine.finish(result); });
  }

  void run(const operation& op, buffers arguments, const input& in, outcome& result) override {
    with_engine(op.index(), [&]<std::size_t I>(auto& engine) {
      engine.begin(*std::get_if<I>(&op), arguments);
      engine.push(in);
      engine.finish(result);
    });
  }

 protected:
  Resources& resources() { return resources_; }

 private:
  template <class>
  Resources& resources_for() {
    return resources_;
  }

  template <std::size_t I = 0, class Action>
  void with_engine(std::size_t index, const Action& action) {
    if (index == I) return action.template operator()<I>(std::get<I>(engines_));
    if constexpr (I + 1 < sizeof...(Engines)) with_engine<I + 1>(index, action);
  }

  Resources resources_;
  std::tuple<Engines...> engines_;
  std::size_t active_ = 0;
};

/// Adapts an engine that does all its work in one call. `Engine` is constructed from the backend's
/// resources, and has `run(op, arguments, input, outcome&)`, which blocks.
template <class Operation, class Engine>
class one_push_engine {
 public:
  template <class Resources>
  explicit one_push_engine(Resources& shared) : engine_(shared) {}

  void begin(const Operation& op, buffers arguments) {
    op_ = &op;
    arguments_ = arguments;
    result_ = {};
  }
  void push(const input& in) { engine_.run(*op_, arguments_, in, result_); }
  void finish(outcome& result) const { result = result_; }

 private:
  Engine engine_;
  const Operation* op_ = nullptr;
  buffers arguments_;
  outcome result_;
};

}  // namespace densefold::detail

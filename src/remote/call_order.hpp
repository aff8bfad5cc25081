#pragma once

#include <cstdint>

#include "remote/checks.hpp"

namespace densefold::detail::remote {

/// Checks that the calls after a `begin` come in an order that a backend allows. Call each function
/// before the backend's call of the same name. Throws `argument_error`.
class call_order {
 public:
  call_order(const operation& op, const input_limits& limits) : limits_(limits) {
    const auto* accumulation = std::get_if<accumulate_operation>(&op);
    takes_one_push_ = need_of(op) == input_need::whole_array ||
                      (accumulation != nullptr && accumulation->is_one_push);
    if (accumulation == nullptr) return;
    max_open_ = accumulation->accumulator == accumulator::count
                    ? accumulation->slots
                    : std::min<std::uint64_t>(accumulation->slots, 1);
  }

  void push(const input& in) {
    require(!has_input_ || !(takes_one_push_ || is_stream()), "it cannot take another push now");
    check_input(limits_, in);
    has_input_ = true;
  }

  void step(const stream_step& next) {
    require(is_stream(), "only a stream takes steps");
    std::visit([this](const auto& kind) { this->check(kind); }, next);
  }

  /// After a step. Returns whether the stream can go on.
  bool has_stepped(const stream_step& done, const outcome& result) {
    if (!std::holds_alternative<take_step>(done)) return true;
    has_input_ = result.position.is_paused;
    return result.fault.kind == fault_kind::none;
  }

  void finish() const {
    require(!is_stream(), "a stream has no finish");
    require(has_input_ || !takes_one_push_, "it lacks its push");
  }

 private:
  bool is_stream() const { return max_open_ > 0; }

  void check(const open_step& next) {
    check_slice(next.opened);
    require(num_open_++ < max_open_, "a stream has no slot for another slice");
  }
  void check(const close_step&) { require(num_open_-- > 0, "a stream has no slice to close"); }
  void check(const take_step&) const { require(has_input_, "a stream has no events to take"); }
  void check(const tick_step& next) const {
    require(!has_input_ && is_valid_time(next.now_us), "a stream cannot tick now, or so far");
  }

  input_limits limits_;
  bool takes_one_push_ = false;
  bool has_input_ = false;  ///< In a stream: some pushed events are not yet taken.
  std::uint64_t max_open_ = 0;
  std::uint64_t num_open_ = 0;
};

}  // namespace densefold::detail::remote

#pragma once

// A backend trusts its operation, since the public calls have checked it. For one that comes from
// another process, these check every part of its contract that decides which memory is touched.
// Everything throws `argument_error`, or `limit_error` for a size that overflows.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "base/errors.hpp"
#include "base/time_bounds.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::remote {

/// The input that an operation accepts.
struct input_limits {
  // If it does not take events, it takes this many buffers of bytes.
  std::uint64_t num_parts = 1;
  std::uint64_t part_bytes = 0;
  std::uint64_t max_padding_bytes = 0;
  std::uint32_t alignment = 1;

  bool takes_events = false;
  bool takes_raw_words = false;
  bool takes_fractions = false;
  std::uint64_t min_events = 0;
  std::uint64_t max_events = UINT64_MAX;
  std::optional<time_bounds> ordered_within{};  ///< Set if times must be sorted, within these.

  /// Roughly how much the backend allocates for the sensor's cells. No buffer's size limits that.
  std::uint64_t state_bytes = 0;
};

input_limits check_operation(const fold_operation& op, buffers arguments);
input_limits check_operation(const highest_bit_operation& op, buffers arguments);
input_limits check_operation(const prompt_operation& op, buffers arguments);
input_limits check_operation(const survey_operation& op, buffers arguments);
input_limits check_operation(const accumulate_operation& op, buffers arguments);
input_limits check_operation(const splat_operation& op, buffers arguments);
input_limits check_operation(const hats_operation& op, buffers arguments);
input_limits check_operation(const filter_operation& op, buffers arguments);
input_limits check_operation(const finish_operation& op, buffers arguments);

void check_input(const input_limits& limits, const input& in);
/// Checks that `parts` hold exactly these events, as one buffer of records or as columns.
void check_format(const event_format& format, buffers parts, bool takes_fractions);
void check_slice(const slice& next);

inline void require(bool holds, std::string_view rule) {
  if (!holds) fail<argument_error>("the server refused an operation: ", rule);
}

inline std::uint64_t product_of(std::initializer_list<std::uint64_t> factors) {
  std::uint64_t product = 1;
  for (const std::uint64_t factor : factors) {
    if (__builtin_mul_overflow(product, factor, &product) || product >> 63 != 0) {
      fail<limit_error>("the server refused an operation: a size reaches 2^63");
    }
  }
  return product;
}

enum class access : bool { read, written };

void check_buffer(std::string_view name, const buffer& given, access wanted,
                  std::uint64_t size_bytes, std::uint64_t alignment = 1);

/// The same for an array, whose values are returned.
template <class T>
std::span<const T> check_array(std::string_view name, const buffer& given, access wanted,
                               std::optional<std::uint64_t> count = std::nullopt) {
  const std::uint64_t size = count.value_or(given.size_bytes / sizeof(T));
  check_buffer(name, given, wanted, product_of({size, sizeof(T)}), alignof(T));
  return given.as<const T>();
}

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

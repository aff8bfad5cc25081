#pragma once

// A backend trusts its operation, since the public calls have checked it. For one that comes from
// another process, these check every part of its contract that decides which memory is touched.
// Everything throws `argument_error`, or `limit_error` for a size that overflows.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "base/errors.hpp"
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
  bool takes_fractions = false;
  std::uint64_t min_events = 0;
  std::uint64_t max_events = UINT64_MAX;
  bool needs_order = false;  ///< The times must be sorted.

  /// Roughly how much the backend allocates for the sensor's cells. No buffer's size limits that.
  std::uint64_t state_bytes = 0;
};

input_limits check_operation(const fold_operation& op, buffers arguments);
input_limits check_operation(const highest_bit_operation& op, buffers arguments);
input_limits check_operation(const prompt_operation& op, buffers arguments);
input_limits check_operation(const fleet_operation& op, buffers arguments);
input_limits check_operation(const filter_operation& op, buffers arguments);
input_limits check_operation(const pack_operation& op, buffers arguments);

/// These check their samples too, and return the `state_bytes`.
std::uint64_t check_samples(const survey_operation& op, buffers arguments, const input& in);
std::uint64_t check_samples(const job_operation& job, buffers arguments, const input& in);
/// The limits are those of its pushes, which may also be raw words.
input_limits check_stream(const job_operation& job, buffers arguments);

void check_input(const input_limits& limits, const input& in);
/// Checks that `parts` hold exactly these events, as one buffer of records or as columns.
void check_format(const event_format& format, buffers parts, bool takes_fractions);
void check_words(const input& in);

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

/// Checks that a stream's calls come in an order that a backend allows. Call each function before
/// the backend's call of the same name. Throws `argument_error`.
class stream_order {
 public:
  explicit stream_order(const input_limits& limits) : limits_(limits) {}

  void push(const input& in) {
    require(!has_input_ && !has_ended_, "a stream cannot take another push now");
    is_raw(in.encoding) ? check_words(in) : check_input(limits_, in);
    has_input_ = true;
    if (!is_raw(in.encoding) && in.events.count == 0) return;
    const bool has_fractions = !is_raw(in.encoding) && reader_of(in).has_fractions();
    require(has_fractions_.value_or(has_fractions) == has_fractions,
            "a stream's coordinates are all integers, or all floats");
    has_fractions_ = has_fractions;
  }

  void pull(const pull_request& next) {
    require(next.num_released >= num_released_ && next.num_released <= num_made_ &&
                next.num_wanted > num_made_,
            "a stream's outputs are released and wanted in order");
    require(next.now_us == no_time || (!has_input_ && !has_ended_ && is_valid_time(next.now_us)),
            "a stream cannot tick now, or so far");
    num_released_ = next.num_released;
    has_ended_ |= next.is_end;
  }

  /// After a pull.
  void has_pulled(const pull_request& done, const stream_progress& now) {
    num_made_ = now.num_made;
    has_input_ &= now.num_made >= done.num_wanted;
  }

 private:
  input_limits limits_;
  bool has_input_ = false;  ///< Some pushed events may not be taken yet.
  bool has_ended_ = false;
  std::optional<bool> has_fractions_;
  std::uint64_t num_released_ = 0;
  std::uint64_t num_made_ = 0;
};

}  // namespace densefold::detail::remote

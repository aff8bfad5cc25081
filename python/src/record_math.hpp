#pragma once

// Arithmetic on the unpacked fields of a `record_block`.

#include <numbers>
#include <variant>

#include "dispatch/operations/random.hpp"
#include "record_block.hpp"

namespace densefold::python {

/// An integer for an integer field, and otherwise a double.
using field_value = std::variant<std::int64_t, double>;
/// The lowest and the highest value, both included.
using value_range = std::pair<field_value, field_value>;

/// A quick test, which compilers vectorise. `high` - `low` must be from 0 to INT64_MAX.
inline bool all_within(std::span<const std::int64_t> values, std::uint64_t low,
                       std::uint64_t high) {
  std::uint64_t signs = 0;
  for (const std::uint64_t value : values) signs |= (value - low) | (high - value);
  return signs >> 63 == 0;
}

/// Replaces each value by `compute(i, value)`, in doubles. An integer loses the fraction.
template <class Compute>
void recompute(std::span<double> values, double, Compute compute) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = compute(i, values[i]);
}

/// Integers of at most this magnitude are converted as 32-bit ones, which compilers vectorise.
inline constexpr std::int64_t small_integer = 1 << 29;

/// `reach` bounds the magnitude of what `compute` gives for those.
template <class Compute>
void recompute(std::span<std::int64_t> values, double reach, Compute compute) {
  if (reach < INT32_MAX && all_within(values, -small_integer, small_integer)) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<std::int32_t>(compute(i, static_cast<std::int32_t>(values[i])));
    }
  } else {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = truncated(compute(i, values[i]));
  }
}

/// Clears the flag of each value that is outside the range.
inline void flag_within(std::span<const double> values, const value_range& range,
                        record_block::flag_list& flags) {
  const double low = std::get<double>(range.first), high = std::get<double>(range.second);
  for (std::size_t i = 0; i < values.size(); ++i) flags[i] &= values[i] >= low && values[i] <= high;
}

inline void flag_within(std::span<const std::int64_t> values, const value_range& range,
                        record_block::flag_list& flags) {
  const auto low = std::get<std::int64_t>(range.first), high = std::get<std::int64_t>(range.second);
  if (low > high) return flags.fill(0);
  const std::uint64_t first = low, last = high, width = last - first;
  if (width <= INT64_MAX) {  // The test of `all_within`, which compilers vectorise.
    for (std::size_t i = 0; i < values.size(); ++i) {
      flags[i] &= ~((values[i] - first) | (last - values[i])) >> 63;
    }
  } else {
    for (std::size_t i = 0; i < values.size(); ++i) flags[i] &= values[i] - first <= width;
  }
}

/// A standard normal deviate is this times the sum of two of `normal_deviates`. The sum has finer
/// steps and longer tails than one of them has.
inline constexpr double deviate_unit = 1 / std::numbers::sqrt2;

/// The sums for a block of events, starting at the event numbered `first`.
class normal_sums {
 public:
  normal_sums(std::uint64_t key, std::uint64_t first, std::size_t count) : skipped_(first % 2) {
    constexpr std::uint64_t mask = (1 << detail::normal_bits) - 1;
    const float* const table = detail::normal_deviates().data();
    // Each random number serves two events.
    for (std::size_t pair = 0, pairs = (count + 2) / 2; pair < pairs; ++pair) {
      const std::uint64_t bits = detail::random_bits(key, first / 2 + pair);
      sums_[2 * pair] = table[bits & mask] + table[bits >> 16 & mask];
      sums_[2 * pair + 1] = table[bits >> 32 & mask] + table[bits >> (64 - detail::normal_bits)];
    }
  }

  const float* data() const { return sums_.data() + skipped_; }

 private:
  std::size_t skipped_;
  std::array<float, record_block::capacity + 2> sums_;
};

}  // namespace densefold::python

#pragma once

#include <algorithm>
#include <cstdint>

#include "io/block_source.hpp"
#include "io/tables/column_names.hpp"

namespace densefold::detail {

struct time_scale {
  /// Later times are refused. It is 31,000 years.
  static constexpr std::int64_t limit_us = 1'000'000'000'000'000'000;
  static constexpr std::string_view not_whole =
      "has a fraction, but the first times were whole, and were taken for microseconds; give the "
      "unit with the option time_unit";

  /// Microseconds are the stored time times 10 to this power.
  constexpr int exponent() const { return 6 - 3 * static_cast<int>(unit); }
  /// A fraction would show that the unit was inferred wrongly.
  constexpr bool must_be_whole() const { return is_inferred && unit == io::time_unit::us; }

  io::time_unit unit = io::time_unit::us;
  bool is_inferred = false;
};

/// A format whose columns may hold any number, of which an event has room for only some.
class table_source : public block_source {
 protected:
  using block_source::block_source;

  /// What does not fit is put outside every sensor, where making a tensor drops and counts it.
  std::uint16_t to_coordinate(std::int64_t value) {
    if (static_cast<std::uint64_t>(value) <= UINT16_MAX) [[likely]]
      return value;
    ++held_coordinates_;
    return UINT16_MAX;
  }

  std::int8_t to_polarity(std::int64_t value) {
    if (static_cast<std::uint64_t>(value) + 1 > 2) [[unlikely]]
      ++odd_polarities_;
    return value > 0 ? 1 : 0;
  }

  void add_running_warnings(std::vector<std::string>& warnings) const override;

 private:
  std::uint64_t held_coordinates_ = 0;
  std::uint64_t odd_polarities_ = 0;
};

}  // namespace densefold::detail

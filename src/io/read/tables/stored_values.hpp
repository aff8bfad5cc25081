#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "densefold/dtype.hpp"
#include "densefold/error.hpp"
#include "io/read/input_file.hpp"
#include "io/read/tables/column_values.hpp"

// Converts binary numbers of any type to an event's fields. Threads may convert at the same time.
namespace densefold::detail {

struct time_scale {
  /// Later times are refused. It is 31,000 years.
  static constexpr std::int64_t limit_us = 1'000'000'000'000'000'000;

  /// Microseconds are the stored time times 10 to this power.
  constexpr int exponent() const { return 6 - 3 * static_cast<int>(unit); }
  /// A fraction would show that the unit was inferred wrongly.
  constexpr bool must_be_whole() const { return is_inferred && unit == io::time_unit::us; }

  io::time_unit unit = io::time_unit::us;
  bool is_inferred = false;
};

/// A 2 after nothing but 1s shows that 1 meant OFF, but those events were already given out as ON.
constexpr bool contradicts(polarity_code code, std::int64_t value) {
  return code == polarity_code::wrapped && value == 2;
}

/// Narrows coordinates and polarities to an event's types, and counts those that do not fit.
struct value_tally {
  /// What does not fit is put outside every sensor, where making a tensor drops and counts it.
  std::uint16_t to_coordinate(std::int64_t value) {
    if (static_cast<std::uint64_t>(value) <= UINT16_MAX) [[likely]]
      return value;
    ++held_coordinates;
    return UINT16_MAX;
  }

  /// Not for a value that `contradicts` the code.
  std::int8_t to_polarity(std::int64_t value, polarity_code code) {
    value -= int{code == polarity_code::one};
    if (static_cast<std::uint64_t>(value) + 1 <= 2) [[likely]]
      return value > 0 ? 1 : 0;
    // An unsigned value of 64 bits comes as the largest signed one.
    const bool is_wrapped =
        value == UINT8_MAX || value == UINT16_MAX || value == UINT32_MAX || value == INT64_MAX;
    if (is_wrapped && code == polarity_code::wrapped) return 0;
    ++odd_polarities;
    return value > 0 ? 1 : 0;
  }

  bool operator==(const value_tally&) const = default;
  void operator+=(const value_tally& more) {
    held_coordinates += more.held_coordinates;
    odd_polarities += more.odd_polarities;
  }

  std::uint64_t held_coordinates = 0;
  std::uint64_t odd_polarities = 0;
};

void warn_of(const value_tally& outliers, std::vector<message>& warnings);

/// A field of a record as a file describes it. A plain array's element is one field with no name.
struct stored_field {
  std::string name{};
  std::size_t offset = 0;
  std::optional<dtype> type{};  ///< Unset unless it is a single number of a known type.
  bool is_big_endian = false;
  std::optional<io::time_unit> unit{};  ///< Of NumPy's datetime64 or timedelta64.
};

/// Some little-endian values of one column, in memory, at any alignment.
struct stored_values {
  const char* first = nullptr;
  std::size_t stride = 0;
  std::size_t count = 0;
  dtype type = dtype::uint8;
};

/// Why a value cannot be converted.
enum class value_fault : std::uint8_t {
  none,
  out_of_range,
  not_whole,
  not_whole_or_out_of_range,
  fraction_in_time,  ///< See `time_scale::must_be_whole`.
  late_two,          ///< See `contradicts`.
};

/// The words that follow the value in an error, as in "is out of range".
message describe(value_fault fault);

/// The first value that cannot be converted. The conversion's output is then meaningless.
struct bad_value {
  std::size_t index;
  double value;
  value_fault fault;
};

[[nodiscard]] std::optional<bad_value> convert_times(stored_values values, time_scale scale,
                                                     std::int64_t* out);
[[nodiscard]] std::optional<bad_value> convert_coordinates(stored_values values, std::uint16_t* out,
                                                           value_tally& tally);
[[nodiscard]] std::optional<bad_value> convert_polarities(stored_values values, polarity_code code,
                                                          std::int8_t* out, value_tally& tally);
[[nodiscard]] std::optional<bad_value> convert_whole_numbers(stored_values values,
                                                             std::int64_t* out);

/// The finite ones among the first `sample_size` values.
column_sample sample_of(stored_values values);

/// Copies big-endian values to `scratch`, where they may already be, and swaps their bytes.
stored_values from_big_endian(stored_values values, std::vector<char>& scratch);

struct event_block;

/// An event's fields as little-endian numbers in a record.
struct record_format {
  struct field {
    std::size_t offset = 0;
    dtype type = dtype::uint8;
  };

  std::size_t record_bytes = 0;
  std::array<field, 4> fields{};  ///< By `event_field`.
  time_scale scale{};
  polarity_code polarities{};
};

/// Records that follow one another in a file.
struct stored_records {
  stored_records without_first(std::uint64_t skipped) const {
    return {file, offset + skipped * format.record_bytes, count - std::min(skipped, count), format};
  }

  const input_file* file = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t count = 0;
  record_format format{};
};

/// Converts whole records by the fastest path. Returns false if any value needs an error or a
/// warning, and `out` is then unspecified.
[[nodiscard]] bool try_convert_records(std::string_view records, const record_format& format,
                                       event_block out);

}  // namespace densefold::detail

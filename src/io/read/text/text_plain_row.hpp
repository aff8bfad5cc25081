#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "base/wording.hpp"
#include "io/read/block_source.hpp"
#include "io/read/text/text_layout.hpp"

namespace densefold::detail {

/// The fast path, for rows of a few plain numbers with one separator between them. It parses eight
/// digits at a time, and gives the same values as the general path for every row that it accepts.
class plain_row_reader {
 public:
  /// The value of each column, with the time in microseconds.
  using row = std::array<std::int64_t, 8>;
  /// It looks no further than this from the start of a row.
  static constexpr std::size_t reach = 192;

  explicit plain_row_reader(const text_layout& layout)
      : num_columns_(layout.max_fields),
        time_column_(layout.indices[t_field]),
        polarity_column_(layout.indices[p_field]),
        decimals_(layout.scale.exponent()),
        separator_(layout.separator) {}

  bool is_usable() const { return num_columns_ <= std::tuple_size_v<row> && decimals_ >= 0; }

  /// Returns where the next row starts, or null for any other kind of row.
  const char* read(const char* at, row& values) const {
#pragma GCC unroll 8
    for (std::size_t column = 0; column < values.size(); ++column) {
      at = column == time_column_       ? read_time(at, values[column])
           : column == polarity_column_ ? read_polarity(at, values[column])
                                        : read_integer(at, values[column]);
      if (at == nullptr) return nullptr;
      if (column + 1 == num_columns_) break;
      if (*at++ != separator_) return nullptr;
    }
    if (*at == '\r') ++at;
    return *at == '\n' ? at + 1 : nullptr;
  }

 private:
  static constexpr std::array<std::int64_t, 9> tens{
      1, 10, 100, 1000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};

  /// The digits among the next eight bytes, up to the first byte that is not a digit.
  struct digit_run {
    explicit digit_run(const char* at)
        : values(load_little<std::uint64_t>(at) ^ 0x3030303030303030) {
      // The sum sets a byte's top bit from 10 up. Its carry can only spoil later bytes.
      const std::uint64_t others = ((values + 0x7676767676767676) | values) & 0x8080808080808080;
      size = std::countr_zero(others) / 8;
    }

    /// The value of the first `count` digits. `count` is from 1 to `size`.
    std::int64_t number(int count) const {
      std::uint64_t sums = values << (64 - 8 * count);
      sums = (sums * 10 + (sums >> 8)) & 0x00FF00FF00FF00FF;
      sums = (sums * 100 + (sums >> 16)) & 0x0000FFFF0000FFFF;
      return static_cast<std::uint32_t>(sums * 10'000 + (sums >> 32));
    }

    std::uint64_t values;
    int size = 0;
  };

  /// Skips the ".0" that a table of floats writes after whole numbers.
  static const char* skip_point_zero(const char* at) {
    if (at[0] == '.' && at[1] == '0') [[unlikely]]
      return at + 2;
    return at;
  }

  static const char* read_integer(const char* at, std::int64_t& value) {
    const digit_run run(at);
    if (run.size == 0) return nullptr;
    value = run.number(run.size);
    return skip_point_zero(at + run.size);
  }

  /// The sign cannot be predicted, so it gets no branch.
  static const char* read_polarity(const char* at, std::int64_t& value) {
    const int minus = *at == '-' ? 1 : 0;
    if (!is_digit(at[minus])) return nullptr;
    value = std::int64_t{at[minus] - '0'} * (1 - 2 * minus);
    return skip_point_zero(at + minus + 1);
  }

  const char* read_time(const char* at, std::int64_t& time_us) const {
    const digit_run first(at);
    if (first.size == 0) return nullptr;
    time_us = first.number(first.size);
    at += first.size;
    if (const digit_run second(at); first.size == 8 && second.size > 0) {
      if (8 + second.size + decimals_ > 18) return nullptr;
      time_us = time_us * tens[second.size] + second.number(second.size);
      at += second.size;
    }
    if (decimals_ == 0) return at;
    time_us *= tens[decimals_];
    if (*at != '.') return at;

    const digit_run fraction(++at);
    if (fraction.size == 0) return nullptr;
    const int kept = std::min(fraction.size, decimals_);
    time_us += fraction.number(kept) * tens[decimals_ - kept];
    time_us += int{fraction.size > kept && at[kept] >= '5'};
    at += fraction.size;
    if (fraction.size < 8) return at;
    const int more = digit_run(at).size;
    return more < 8 ? at + more : at + 8 + digit_run(at + 8).size;
  }

  std::size_t num_columns_;
  std::size_t time_column_;
  std::size_t polarity_column_;
  int decimals_;  ///< How many of a time's decimals are whole microseconds.
  char separator_;
};

}  // namespace densefold::detail

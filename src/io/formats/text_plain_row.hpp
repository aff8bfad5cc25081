#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "io/block_source.hpp"
#include "io/formats/text_layout.hpp"

namespace densefold::detail {

/// Reads the rows that programs write, eight digits at a time: four plain numbers with one
/// separator between them. What it takes, it reads as the general code would.
class plain_row_reader {
 public:
  /// It looks no further than this from the start of a row.
  static constexpr std::size_t reach = 128;

  explicit plain_row_reader(const text_layout& layout)
      : time_column_(layout.places[t_field]),
        decimals_(layout.scale.exponent()),
        separator_(layout.separator),
        is_usable_(layout.max_fields == 4 && decimals_ >= 0) {}

  /// Gives each column's value, with the time in microseconds, and returns where the next row
  /// starts. Null for any other kind of row.
  const char* read(const char* at, std::array<std::int64_t, 4>& values) const {
    if (!is_usable_) return nullptr;
#pragma GCC unroll 4
    for (std::size_t column = 0; column < 4; ++column) {
      at =
          column == time_column_ ? read_time(at, values[column]) : read_integer(at, values[column]);
      if (at == nullptr || (column < 3 && *at != separator_)) return nullptr;
      if (column < 3) ++at;
    }
    if (*at == '\r') ++at;
    return *at == '\n' ? at + 1 : nullptr;
  }

 private:
  static constexpr std::array<std::int64_t, 9> tens{
      1, 10, 100, 1000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};

  /// The digits among the next eight bytes, up to the first that is none.
  struct digit_run {
    explicit digit_run(const char* at)
        : values(load_little<std::uint64_t>(at) ^ 0x3030303030303030) {
      // The sum sets a byte's top bit from 10 up. Its carry can only spoil later bytes.
      const std::uint64_t others = ((values + 0x7676767676767676) | values) & 0x8080808080808080;
      size = std::countr_zero(others) / 8;
    }

    /// Of the first `count` digits, from 1 to `size`.
    std::int64_t number(int count) const {
      std::uint64_t sums = values << (64 - 8 * count);
      sums = (sums * 10 + (sums >> 8)) & 0x00FF00FF00FF00FF;
      sums = (sums * 100 + (sums >> 16)) & 0x0000FFFF0000FFFF;
      return static_cast<std::uint32_t>(sums * 10'000 + (sums >> 32));
    }

    std::uint64_t values;
    int size = 0;
  };

  static const char* read_integer(const char* at, std::int64_t& value) {
    const int minus = *at == '-' ? 1 : 0;
    const digit_run run(at + minus);
    if (run.size == 0) return nullptr;
    value = run.number(run.size) * (1 - 2 * minus);
    return at + minus + run.size;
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

  std::size_t time_column_;
  int decimals_;  ///< How many of a time's decimals are whole microseconds.
  char separator_;
  bool is_usable_;
};

}  // namespace densefold::detail

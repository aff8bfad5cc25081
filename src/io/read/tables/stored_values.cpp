#include "io/read/tables/stored_values.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/types.hpp"
#include "dispatch/event_columns.hpp"
#include "io/read/block_source.hpp"

namespace densefold::detail {
namespace {

/// To a double or an int64.
template <class T>
auto widened(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<double>(value);
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    return static_cast<std::int64_t>(std::min<T>(value, INT64_MAX));
  } else {
    return std::int64_t{value};
  }
}

/// Calls `use(i, value)` for each, widened, until that returns a fault.
template <class Use>
std::optional<bad_value> for_each_value(stored_values values, const Use& use) {
  std::optional<bad_value> found;
  visit_dtype(values.type, [&]<class T>(T) {
    const auto [first, stride, count, type] = values;
    for (std::size_t i = 0; i < count; ++i) {
      const auto value = widened(load_little<T>(first + i * stride));
      if (const value_fault fault = use(i, value); fault != value_fault::none) [[unlikely]] {
        found = {i, static_cast<double>(value), fault};
        return;
      }
    }
  });
  return found;
}

template <class Store>
std::optional<bad_value> for_each_whole_number(stored_values values, const Store& store) {
  return for_each_value(values, [&]<class T>(std::size_t i, T stored) -> value_fault {
    if constexpr (std::is_floating_point_v<T>) {
      const bool is_whole = std::abs(stored) < 0x1p62 &&
                            static_cast<double>(static_cast<std::int64_t>(stored)) == stored;
      if (!is_whole) return value_fault::not_whole;
    }
    store(i, static_cast<std::int64_t>(stored));
    return value_fault::none;
  });
}

// The usual cases follow, in loops without branches, which compilers vectorise. Each returns
// whether what it stored is right. Adding a large power of two to a double rounds it to a whole
// number in the sum's low bits, which needs no instruction that older processors lack.

std::uint64_t as_bits(double value) { return std::bit_cast<std::uint64_t>(value); }

template <std::int64_t Lowest, std::int64_t Highest, class Out, class Narrow>
bool convert_whole_doubles(stored_values values, Out* __restrict out, const Narrow& narrow) {
  constexpr double shift = 0x1.8p52;
  constexpr std::int64_t reach = (std::int64_t{1} << 51) - 1;
  constexpr std::uint64_t lowest = std::max(Lowest, -reach), highest = std::min(Highest, reach);
  std::uint64_t fractions = 0, margins = 0;
  for (std::size_t i = 0; i < values.count; ++i) {
    const auto value = load_little<double>(values.first + i * values.stride);
    const double shifted = value + shift;
    const std::uint64_t whole = as_bits(shifted) - as_bits(shift);
    fractions |= as_bits(shifted - shift - value);
    margins |= (whole - lowest) | (highest - whole);
    out[i] = narrow(static_cast<std::int64_t>(whole));
  }
  return fractions == 0 && margins >> 63 == 0;
}

/// Rounds each value times `factor`, halves upwards. Returns whether all then are in [0, 2^52).
bool convert_scaled_doubles(stored_values values, double factor, std::int64_t* __restrict out) {
  constexpr double shift = 0x1p52;
  std::uint64_t signs = 0, all_bits = 0;
  for (std::size_t i = 0; i < values.count; ++i) {
    const auto value = load_little<double>(values.first + i * values.stride);
    const double raised = value * factor + 0.5;
    const double shifted = raised + shift;
    const std::uint64_t nearest = as_bits(shifted) - as_bits(shift);
    const std::uint64_t is_above = as_bits(raised - (shifted - shift)) >> 63;
    signs |= as_bits(value);
    all_bits |= nearest;
    out[i] = static_cast<std::int64_t>(nearest - is_above);
  }
  return signs >> 63 == 0 && all_bits >> 52 == 0;
}

/// Stores `narrow(value)`. Returns whether all are whole numbers in [Lowest, Highest].
template <std::int64_t Lowest, std::int64_t Highest, class Out, class Narrow>
bool convert_if_within(stored_values values, Out* __restrict out, const Narrow& narrow) {
  if (values.type == dtype::float64) {
    return convert_whole_doubles<Lowest, Highest>(values, out, narrow);
  }
  bool are_within = false;
  visit_dtype(values.type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      const auto convert = [out, narrow, first = values.first, count = values.count](auto stride) {
        std::make_unsigned_t<T> outliers = 0;
        for (std::size_t i = 0; i < count; ++i) {
          const T value = load_little<T>(first + i * stride);
          outliers |= int{std::cmp_less(value, Lowest)} | int{std::cmp_greater(value, Highest)};
          out[i] = narrow(value);
        }
        return outliers == 0;
      };
      using adjacent = std::integral_constant<std::size_t, sizeof(T)>;
      are_within = values.stride == sizeof(T) ? convert(adjacent{}) : convert(values.stride);
    }
  });
  return are_within;
}

}  // namespace

message describe(value_fault fault) {
  switch (fault) {
    case value_fault::out_of_range: return "is out of range";
    case value_fault::not_whole: return "is not a whole number";
    case value_fault::fraction_in_time:
      return compose(
          "has a fraction, but the first times were whole, and were taken for microseconds; "
          "give the unit with ",
          the_option("time_unit"));
    case value_fault::late_two:
      return "comes after a thousand that are all 1, which were taken for ON; save polarities as 0 "
             "and 1";
    default: return "is out of range, or not a whole number";
  }
}

void warn_of(const value_tally& outliers, std::vector<message>& warnings) {
  if (outliers.held_coordinates > 0) {
    warnings.push_back(concat("set ", counted(outliers.held_coordinates, "coordinate"),
                              " below 0 or above 65535 to 65535, which is outside every sensor"));
  }
  if (outliers.odd_polarities > 0) {
    warnings.push_back(concat("the polarity of ", counted(outliers.odd_polarities, "event"),
                              " is not 0, 1 or -1; took what is above 0 for ON"));
  }
}

std::optional<bad_value> convert_times(stored_values values, time_scale scale, std::int64_t* out) {
  constexpr std::int64_t latest_us = time_scale::limit_us - 1;
  const auto as_stored = [](auto t) { return static_cast<std::int64_t>(t); };
  if (scale.unit == io::time_unit::us &&
      convert_if_within<-latest_us, latest_us>(values, out, as_stored)) {
    return std::nullopt;
  }
  const bool is_ns = scale.unit == io::time_unit::ns;
  const bool must_be_whole = scale.must_be_whole();
  const std::int64_t factor = is_ns ? 1 : std::llround(std::pow(10, scale.exponent()));
  if (values.type == dtype::float64 && !is_ns && !must_be_whole &&
      convert_scaled_doubles(values, static_cast<double>(factor), out)) {
    return std::nullopt;
  }
  const std::int64_t limit = is_ns ? INT64_MAX - 500 : time_scale::limit_us / factor;
  return for_each_value(values, [=]<class T>(std::size_t i, T stored) -> value_fault {
    if (!(stored < T(limit) && stored > T(-limit))) return value_fault::out_of_range;
    if constexpr (std::is_floating_point_v<T>) {
      const double us = is_ns ? stored / 1000 : stored * static_cast<double>(factor);
      out[i] = static_cast<std::int64_t>(us + std::copysign(0.5, us));
      if (must_be_whole && static_cast<double>(out[i]) != us) return value_fault::fraction_in_time;
    } else {
      out[i] = is_ns ? (stored + (stored < 0 ? -500 : 500)) / 1000 : stored * factor;
    }
    return value_fault::none;
  });
}

std::optional<bad_value> convert_coordinates(stored_values values, std::uint16_t* out,
                                             value_tally& tally) {
  const auto as_stored = [](auto x) { return static_cast<std::uint16_t>(x); };
  if (convert_if_within<0, UINT16_MAX>(values, out, as_stored)) return std::nullopt;
  return for_each_whole_number(
      values, [out, &tally](std::size_t i, std::int64_t x) { out[i] = tally.to_coordinate(x); });
}

std::optional<bad_value> convert_polarities(stored_values values, polarity_code code,
                                            std::int8_t* out, value_tally& tally) {
  const auto is_above = [](std::int8_t off) {
    return [off](auto p) { return static_cast<std::int8_t>(static_cast<std::int8_t>(p) > off); };
  };
  if (code == polarity_code::one ? convert_if_within<1, 2>(values, out, is_above(1))
                                 : convert_if_within<-1, 1>(values, out, is_above(0))) {
    return std::nullopt;
  }
  std::optional<bad_value> first_two;
  const auto bad = for_each_whole_number(values, [&](std::size_t i, std::int64_t p) {
    if (contradicts(code, p) && !first_two) first_two = {i, 2, value_fault::late_two};
    out[i] = tally.to_polarity(p, code);
  });
  return bad ? bad : first_two;
}

std::optional<bad_value> convert_whole_numbers(stored_values values, std::int64_t* out) {
  std::optional<bad_value> bad = convert_times(values, {io::time_unit::us, true}, out);
  if (bad) bad->fault = value_fault::not_whole_or_out_of_range;
  return bad;
}

column_sample sample_of(stored_values values) {
  values.count = std::min(values.count, sample_size);
  column_sample sample;
  sample.reserve(values.count);
  for_each_value(values, [&](std::size_t, auto value) {
    if (std::isfinite(value)) sample.push_back(static_cast<double>(value));
    return value_fault::none;
  });
  return sample;
}

stored_values from_big_endian(stored_values values, std::vector<char>& scratch) {
  const std::size_t size = size_of(values.type);
  scratch.resize(values.count * size);
  for (std::size_t i = 0; i < values.count; ++i) {
    char* const value = &scratch[i * size];
    std::memmove(value, values.first + i * values.stride, size);
    std::reverse(value, value + size);
  }
  return {scratch.data(), size, values.count, values.type};
}

namespace {

bool split_with_vectors(std::string_view records, const record_format& format, event_block out) {
  if (format.scale.unit != io::time_unit::us || format.polarities == polarity_code::one ||
      std::ranges::any_of(format.fields, [](const auto& each) { return is_float(each.type); })) {
    return false;
  }
  const auto reader_of = [&](event_field field) {
    return field_reader{
        reinterpret_cast<const std::byte*>(records.data() + format.fields[field].offset),
        static_cast<std::uint32_t>(format.record_bytes), format.fields[field].type};
  };
  return cpu::split_records({reader_of(t_field), reader_of(x_field), reader_of(y_field),
                             reader_of(p_field), records.size() / format.record_bytes},
                            {out.t, out.x, out.y, out.p});
}

}  // namespace

bool try_convert_records(std::string_view records, const record_format& format, event_block out) {
  if (split_with_vectors(records, format, out)) return true;
  const auto values_of = [&](event_field field) {
    return stored_values{records.data() + format.fields[field].offset, format.record_bytes,
                         records.size() / format.record_bytes, format.fields[field].type};
  };
  value_tally outliers;
  return !convert_times(values_of(t_field), format.scale, out.t) &&
         !convert_coordinates(values_of(x_field), out.x, outliers) &&
         !convert_coordinates(values_of(y_field), out.y, outliers) &&
         !convert_polarities(values_of(p_field), format.polarities, out.p, outliers) &&
         outliers == value_tally{};
}

}  // namespace densefold::detail

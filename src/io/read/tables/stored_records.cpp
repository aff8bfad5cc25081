#include "io/read/tables/stored_records.hpp"

#include <algorithm>

#include "dispatch/event_columns.hpp"
#include "io/read/block_source.hpp"

namespace densefold::detail {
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

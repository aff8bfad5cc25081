#include "io/read/tables/table_source.hpp"

namespace densefold::detail {

std::optional<bad_value> table_source::convert(event_field field, stored_values values,
                                               event_block& out) {
  if (field == t_field) return convert_times(values, scale_, out.t);
  if (field == p_field) return convert_polarities(values, polarities_, out.p, outliers_);
  return convert_coordinates(values, field == x_field ? out.x : out.y, outliers_);
}

void table_source::add_running_warnings(std::vector<message>& warnings) const {
  warn_of(outliers_, warnings);
}

}  // namespace densefold::detail

#include "io/tables/table_source.hpp"

namespace densefold::detail {

std::optional<bad_value> table_source::convert(event_field field, stored_values values,
                                               time_scale scale, event_block& out) {
  if (field == t_field) return convert_times(values, scale, out.t);
  if (field == p_field) return convert_polarities(values, out.p, strays_);
  return convert_coordinates(values, field == x_field ? out.x : out.y, strays_);
}

void table_source::add_running_warnings(std::vector<std::string>& warnings) const {
  if (strays_.held_coordinates > 0) {
    warnings.push_back(concat("set ", counted(strays_.held_coordinates, "coordinate"),
                              " below 0 or above 65535 to 65535, which is outside every sensor"));
  }
  if (strays_.odd_polarities > 0) {
    warnings.push_back(concat("the polarity of ", counted(strays_.odd_polarities, "event"),
                              " is not 0, 1 or -1; took what is above 0 for ON"));
  }
}

}  // namespace densefold::detail

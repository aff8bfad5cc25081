#include "io/tables/table_source.hpp"

namespace densefold::detail {

void table_source::add_running_warnings(std::vector<std::string>& warnings) const {
  if (held_coordinates_ > 0) {
    warnings.push_back(concat("set ", counted(held_coordinates_, "coordinate"),
                              " below 0 or above 65535 to 65535, which is outside every sensor"));
  }
  if (odd_polarities_ > 0) {
    warnings.push_back(concat("the polarity of ", counted(odd_polarities_, "event"),
                              " is not 0, 1 or -1; took what is above 0 for ON"));
  }
}

}  // namespace densefold::detail

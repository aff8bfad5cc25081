#include "dispatch/operations/random.hpp"

namespace densefold::detail {

std::span<const float> normal_deviates() {
  static constexpr deviate_table table = tabulate_deviates();
  return table.values;
}

}  // namespace densefold::detail

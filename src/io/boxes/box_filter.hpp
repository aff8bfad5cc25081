#pragma once

// RVT's filters of boxes, which docs/preprocess.md states.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/choice_names.hpp"
#include "densefold/events/view.hpp"
#include "densefold/io/boxes.hpp"

namespace densefold::detail {

template <>
inline constexpr auto names_in<io::box_filter> = name_list("rvt-gen1", "rvt-gen4");

}  // namespace densefold::detail

namespace densefold::preprocess {

class box_table;

inline constexpr events::sensor_size gen1_sensor{304, 240};
inline constexpr events::sensor_size gen4_sensor{1280, 720};

/// Cuts boxes to the picture, and returns the rows of those that pass the filter, in time order.
std::vector<std::size_t> passing_rows(box_table& boxes, io::box_filter filter,
                                      const io::box_filter_options& options);

struct filtered_npy {
  std::vector<std::size_t> rows;
  std::string boxes;  ///< Those rows, cut to the picture, as a .npy file.
};

/// `io::filter_boxes` for a .npy file in memory, whose fields may have any numeric types. It is
/// exported for Python.
__attribute__((visibility("default"))) filtered_npy
filter_npy(std::string_view file, io::box_filter filter, const io::box_filter_options& options);

}  // namespace densefold::preprocess

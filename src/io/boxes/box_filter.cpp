#include "io/boxes/box_filter.hpp"

#include <algorithm>
#include <cmath>

#include "dispatch/operations/accumulate.hpp"
#include "io/boxes/box_table.hpp"

namespace densefold::preprocess {
namespace {

/// Clips a box to the picture along one axis. Returns the length that is left.
double cut_to_picture(box_table& boxes, std::size_t row, box_table::field start,
                      box_table::field length, double picture_size) {
  const double from = boxes.get(row, start), size = boxes.get(row, length);
  if (!std::isfinite(from) || !std::isfinite(size) || size <= 0) return 0;
  const double first = std::clamp(from, 0.0, picture_size - 1);
  const double last = std::clamp(boxes.rounded(from + size), 0.0, picture_size - 1);
  boxes.set(row, start, first);
  boxes.set(row, length, last - first);
  return boxes.get(row, length);
}

}  // namespace

std::vector<std::size_t> passing_rows(box_table& boxes, io::box_filter filter,
                                      const io::box_filter_options& options) {
  constexpr double last_gen4_class = 2;  // Pedestrians, two-wheelers and cars.
  const bool is_gen4 = filter == io::box_filter::rvt_gen4;
  const events::sensor_size sensor = options.sensor.value_or(is_gen4 ? gen4_sensor : gen1_sensor);
  if (std::min(sensor.width, sensor.height) < 1 ||
      std::max(sensor.width, sensor.height) > detail::max_sensor_side) {
    detail::fail<argument_error>(detail::during("filter_boxes"), detail::option("sensor"), " is ",
                                 sensor.width, "x", sensor.height, "; expected sides from 1 to ",
                                 detail::max_sensor_side);
  }
  const double min_side = is_gen4 ? 5 : 10, min_diagonal = is_gen4 ? 0 : 30;
  const std::int32_t max_width = options.training ? 9 * sensor.width / 10 : sensor.width;
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < boxes.size(); ++row) {
    if (is_gen4 && boxes.get(row, box_table::class_id) > last_gen4_class) continue;
    const double w = cut_to_picture(boxes, row, box_table::x, box_table::w, sensor.width);
    const double h = cut_to_picture(boxes, row, box_table::y, box_table::h, sensor.height);
    const double squared_diagonal = boxes.rounded(boxes.rounded(w * w) + boxes.rounded(h * h));
    if (std::min(w, h) >= min_side && squared_diagonal >= min_diagonal * min_diagonal &&
        w <= max_width) {
      rows.push_back(row);
    }
  }
  std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return boxes.time_us(row); });
  return rows;
}

filtered_npy filter_npy(std::string_view file, io::box_filter filter,
                        const io::box_filter_options& options) {
  detail::input_file source("filter_boxes", [&](std::span<char> room) {
    const std::size_t size = file.copy(room.data(), room.size());
    file.remove_prefix(size);
    return detail::input_file::supplied{size};
  });
  box_table boxes(source);
  boxes.require_finite_coordinates();
  const std::vector<std::size_t> rows = passing_rows(boxes, filter, options);
  return {rows, boxes.to_npy(rows)};
}

}  // namespace densefold::preprocess

std::vector<densefold::io::box> densefold::io::filter_boxes(std::span<const box> boxes,
                                                            box_filter filter,
                                                            const box_filter_options& options) {
  using preprocess::box_table;
  box_table table(boxes);
  table.require_finite_coordinates();
  std::vector<box> kept;
  for (const std::size_t row : preprocess::passing_rows(table, filter, options)) {
    box& cut = kept.emplace_back(boxes[row]);
    cut.x = static_cast<float>(table.get(row, box_table::x));
    cut.y = static_cast<float>(table.get(row, box_table::y));
    cut.w = static_cast<float>(table.get(row, box_table::w));
    cut.h = static_cast<float>(table.get(row, box_table::h));
  }
  return kept;
}

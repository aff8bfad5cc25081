#include "pipeline/preprocess/rvt_labels.hpp"
#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/errors.hpp"
#include "base/types.hpp"
#include "base/wording.hpp"
#include "io/write/npy.hpp"

namespace densefold::preprocess {
namespace {

using detail::fail;

constexpr std::array<std::string_view, 6> needed_names{"t", "x", "y", "w", "h", "class_id"};
constexpr std::string_view confidence_name = "class_confidence";

bool is_plain_name(std::string_view name) {
  return std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~'; }) &&
         name.find_first_of("'\\") == name.npos;
}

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

/// Labels are kept at multiples of this: 4 Hz for Gen1, and about 10 Hz for Gen4.
std::int64_t label_period_us(std::span<const std::int64_t> times_us, preset which) {
  if (which == preset::rvt_gen1 || times_us.size() < 2) return 250'000;
  std::vector<std::int64_t> gaps;
  for (std::size_t i = 1; i < times_us.size(); ++i) gaps.push_back(times_us[i] - times_us[i - 1]);
  std::ranges::sort(gaps);
  const double median =
      static_cast<double>(gaps[(gaps.size() - 1) / 2] + gaps[gaps.size() / 2]) / 2;
  const double rate_hz = std::nearbyint(1e6 / median);
  if (rate_hz != 30 && rate_hz != 60) {
    detail::fail<data_error>("its labels come every ", median, " us, but rvt-gen4 takes window ",
                             "ends only from labels at 30 or 60 Hz; give them with ",
                             detail::the_option("ends"));
  }
  return static_cast<std::int64_t>(rate_hz / 10 * median);
}

}  // namespace

box_table::box_table(const std::filesystem::path& path) {
  detail::input_file file(path);
  if (!file.peek().starts_with("\x93NUMPY")) fail<data_error>(file.name(), " is not a .npy file");
  const detail::npy_array header(file);
  if (!header.is_structured || header.shape.size() != 1) {
    fail<data_error>(file.name(), " is not a list of records with the fields t, x, y, w, h and ",
                     "class_id");
  }
  read_records(file, header);
  for (const detail::npy_field& stored : header.fields) take_column(stored);

  for (const field which : {t, x, y, w, h, class_id}) {
    const column* found = find(needed_names[which]);
    if (found == nullptr || found->type == dtype::float16) {
      fail<data_error>(file.name(), " has no field ", needed_names[which],
                       " of integers, float32 or float64");
    }
    needed_[which] = *found;
    if (which != t && which != class_id && found->type != dtype::float32) is_single_ = false;
  }
  for (std::size_t row = 0; row < size_; ++row) {
    const double time = get(row, t);
    if (time == std::trunc(time) && std::abs(time) < 0x1p53) continue;
    fail<data_error>(file.name(), ": box ", row, " has the time ", time,
                     "; expected whole microseconds, below 2^53");
  }
}

void box_table::read_records(detail::input_file& file, const detail::npy_array& header) {
  for (std::string_view block = file.peek(); !block.empty(); block = file.peek()) {
    records_ += block;
    file.consume(block.size());
  }
  size_ = header.shape[0];
  record_bytes_ = header.item_bytes;
  if (records_.size() / record_bytes_ < size_) fail<data_error>(file.name(), " was cut short");
}

void box_table::take_column(const detail::npy_field& stored) {
  const std::string name(stored.name == "ts"           ? "t"
                         : stored.name == "confidence" ? confidence_name
                                                       : stored.name);
  const bool has_other_unit = stored.unit && stored.unit != io::time_unit::us;
  if (!stored.type || has_other_unit || !is_plain_name(name) || find(name) != nullptr) {
    warnings.push_back("left out the labels' field " + detail::excerpt(stored.name));
    return;
  }
  columns_.push_back({name, *stored.type, stored.offset});
  for (std::size_t row = 0; stored.is_big_endian && row < size_; ++row) {
    char* const first = &records_[row * record_bytes_ + stored.offset];
    std::reverse(first, first + size_of(*stored.type));
  }
}

const box_table::column* box_table::find(std::string_view name) const {
  const auto found = std::ranges::find(columns_, name, &column::name);
  return found == columns_.end() ? nullptr : &*found;
}

double box_table::get(std::size_t row, field which) const {
  return detail::visit_dtype(needed_[which].type, [&](auto stored) {
    std::memcpy(&stored, &records_[row * record_bytes_ + needed_[which].offset], sizeof stored);
    return static_cast<double>(stored);
  });
}

void box_table::set(std::size_t row, field which, double value) {
  detail::visit_dtype(needed_[which].type, [&]<class T>(T) {
    const auto stored = static_cast<T>(value);
    std::memcpy(&records_[row * record_bytes_ + needed_[which].offset], &stored, sizeof stored);
  });
}

std::string box_table::to_npy(std::span<const std::size_t> rows) const {
  const bool adds_confidence = find(confidence_name) == nullptr;
  std::string descr = "[";
  const auto describe = [&](std::string_view name, dtype type) {
    descr += detail::concat("('", name, "', ", detail::descr_of(type), "), ");
  };
  for (const column& each : columns_) describe(each.name, each.type);
  if (adds_confidence) describe(confidence_name, dtype::float32);

  std::string bytes = detail::npy_header(descr + "]", rows.size(), {});
  for (const std::size_t row : rows) {
    for (const column& each : columns_) {
      bytes.append(records_, row * record_bytes_ + each.offset, size_of(each.type));
    }
    constexpr float certain = 1;
    if (adds_confidence) bytes.append(reinterpret_cast<const char*>(&certain), sizeof certain);
  }
  return bytes;
}

std::vector<std::size_t> filter_boxes(box_table& boxes, preset which, events::sensor_size sensor,
                                      bool is_for_training) {
  constexpr double last_gen4_class = 2;  // Pedestrians, two-wheelers and cars.
  const bool is_gen4 = which == preset::rvt_gen4;
  const double min_side = is_gen4 ? 5 : 10, min_diagonal = is_gen4 ? 0 : 30;
  const std::int32_t max_width = is_for_training ? 9 * sensor.width / 10 : sensor.width;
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

label_schedule schedule_for(std::span<const std::int64_t> times_us, preset which,
                            std::uint64_t max_windows) {
  constexpr std::int64_t earliest_us = 100'000, step_us = 50'000, jitter_us = 2'000;
  constexpr std::int64_t windows_per_period = 2;
  const auto first = std::ranges::lower_bound(times_us, earliest_us);
  if (first == times_us.end()) return {};
  if (static_cast<std::uint64_t>(times_us.back() / step_us) > max_windows) {
    detail::fail<limit_error>("its last label is at ", times_us.back(), " us, and windows from 0 ",
                              "to there would be more than ", detail::option("max_windows"), " (",
                              max_windows, ")");
  }
  const std::int64_t period_us = label_period_us(times_us, which);

  label_schedule result{{*first}, {}};
  for (std::int64_t end = *first; end > step_us; end -= step_us) result.ends_us.push_back(end);
  std::ranges::reverse(result.ends_us);
  for (const std::int64_t time : std::span(first + 1, times_us.end())) {
    const std::int64_t before = result.label_times_us.back(), gap = time - before;
    const std::int64_t periods = (gap + period_us / 2) / period_us;
    if (periods == 0 || std::abs(gap - periods * period_us) > jitter_us) continue;
    const std::int64_t count = periods * windows_per_period;
    const double step = static_cast<double>(gap) / static_cast<double>(count);
    for (std::int64_t i = 1; i < count; ++i) {
      result.ends_us.push_back(static_cast<std::int64_t>(i * step + before));
    }
    result.ends_us.push_back(time);
    result.label_times_us.push_back(time);
  }
  return result;
}

}  // namespace densefold::preprocess

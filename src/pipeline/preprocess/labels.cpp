// Matches a recording's boxes with its windows.

#include "pipeline/preprocess/labels.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "events/filter/transform.hpp"
#include "events/representations/descriptor.hpp"
#include "io/boxes/box_filter.hpp"
#include "pipeline/preprocess/label_schedule.hpp"
#include "pipeline/preprocess/layout.hpp"
#include "pipeline/preprocess/presets.hpp"

namespace densefold::preprocess {
namespace {

/// In order of time. Without a filter to drop them, boxes of a negative size are refused.
std::vector<std::size_t> all_rows(const box_table& boxes) {
  std::vector<std::size_t> rows(boxes.size());
  std::iota(rows.begin(), rows.end(), 0);
  for (const std::size_t row : rows) {
    for (const box_table::field side : {box_table::w, box_table::h}) {
      if (boxes.get(row, side) < 0) boxes.refuse(row, side, "at least 0");
    }
  }
  std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return boxes.time_us(row); });
  return rows;
}

window_labels read_labels(plan& made, const job& whole, const task& part) {
  detail::input_file source(part.labels);
  window_labels labels{box_table(source)};
  box_table& boxes = labels.boxes;
  made.warnings.insert(made.warnings.end(), boxes.warnings.begin(), boxes.warnings.end());
  try {
    boxes.require_finite_coordinates();
  } catch (const data_error& wrong) {
    if (!is_rvt(whole.preset)) throw;
    made.warnings.push_back(detail::compose(wrong.message(), ". The preset drops such boxes"));
  }
  const io::box_filter_options options{detail::shared_in(made.tensor.options).sensor,
                                       part.input.parent_path().filename() == "train"};
  const std::optional<io::box_filter> filter = box_filter_of(whole);
  labels.rows = filter ? passing_rows(boxes, *filter, options) : all_rows(boxes);
  for (const std::size_t row : labels.rows) labels.times_us.push_back(boxes.time_us(row));
  labels.times_us.erase(std::ranges::unique(labels.times_us).begin(), labels.times_us.end());
  return labels;
}

label_schedule schedule_for(std::span<const std::int64_t> times_us, preset which,
                            std::optional<std::int64_t> step_us, io::reader& file,
                            std::uint64_t max_windows) {
  if (is_rvt(which)) {
    const label_schedule own = rvt_schedule(times_us, which, max_windows);
    return step_us ? stepped_schedule(own.label_times_us, *step_us, *step_us, max_windows) : own;
  }
  if (step_us) return stepped_schedule(times_us, *step_us, first_time_us(file), max_windows);
  return {{times_us.begin(), times_us.end()}, {times_us.begin(), times_us.end()}};
}

/// Windows of a duration may have a step of their own, which then stands for the job's.
std::optional<std::int64_t> take_step(const job& whole, events::windowing& windows) {
  if (windows.step == 0) return whole.step_us;
  if (windows.duration_us == 0) {
    detail::fail<data_error>("its labels decide where windows end, so they take no overlap in ",
                             "events; give ", detail::option("step_us"));
  }
  return std::exchange(windows.step, 0);
}

/// Moves a box along one axis, given the new place of each pixel. Returns false if none of its
/// pixels is kept.
bool move_side(box_table& boxes, std::size_t row, box_table::field start, box_table::field length,
               std::span<const std::int32_t> places) {
  const auto within = [&](double at) {
    return static_cast<std::size_t>(std::clamp(at, 0.0, static_cast<double>(places.size())));
  };
  const double from = boxes.get(row, start);
  const std::size_t end = within(std::ceil(boxes.rounded(from + boxes.get(row, length))));
  std::int32_t first = INT32_MAX, last = -1;
  for (std::size_t i = within(std::floor(from)); i < end; ++i) {
    if (places[i] < 0) continue;
    first = std::min(first, places[i]);
    last = std::max(last, places[i]);
  }
  if (last < 0) return false;
  boxes.set(row, start, first);
  boxes.set(row, length, last + 1 - first);
  return true;
}

/// Each box becomes the smallest that holds what the transform keeps of its pixels.
void follow_transform(window_labels& labels, const events::transform& steps) {
  const detail::transform_tables& tables = detail::transform_tables::of(steps);
  if (!tables.remap.has_table()) return;
  const std::span columns = std::span(tables.table).first(tables.sensor.width);
  const std::span rows = std::span(tables.table).subspan(columns.size(), tables.sensor.height);
  const auto stays = [](std::span<const std::int32_t> places) {
    return std::ranges::all_of(places, [&](const auto& to) { return to == &to - places.data(); });
  };
  if (stays(columns) && stays(rows)) return;
  std::erase_if(labels.rows, [&](std::size_t row) {
    return !move_side(labels.boxes, row, box_table::x, box_table::w, columns) ||
           !move_side(labels.boxes, row, box_table::y, box_table::h, rows);
  });
}

}  // namespace

std::optional<window_labels> take_labels(plan& made, const job& whole, const task& part,
                                         io::reader& file, std::uint64_t max_windows) {
  window_labels labels = read_labels(made, whole, part);
  std::vector<std::int64_t>& times = labels.times_us;
  events::windowing& windows = detail::shared_in(made.tensor.options).windows;
  if (windows.list) {
    for (const interval& each : *windows.list) labels.ends_us.push_back(each.end);
  } else if (windows.ends_us) {
    labels.ends_us.assign(windows.ends_us->begin(), windows.ends_us->end());
  } else {
    label_schedule schedule =
        schedule_for(times, whole.preset, take_step(whole, windows), file, max_windows);
    times = std::move(schedule.label_times_us);
    labels.ends_us = std::move(schedule.ends_us);
    windows.ends_us = made.tensor.keep(labels.ends_us);
  }
  if (times.empty()) {
    made.why_left_out =
        box_filter_of(whole)
            ? detail::concat("of its ", detail::counted(labels.boxes.size(), "label"),
                             ", none passes RVT's filter")
            : "its file of labels has no box";
    return std::nullopt;
  }

  const std::set<std::int64_t> ends(labels.ends_us.begin(), labels.ends_us.end());
  const std::size_t num_off_the_ends =
      std::erase_if(times, [&](std::int64_t time) { return !ends.contains(time); });
  if (times.empty()) detail::fail<data_error>("none of its labels is at the end of a window");
  if (num_off_the_ends > 0) {
    made.warnings.push_back(detail::concat("left out the labels of ",
                                           detail::counted(num_off_the_ends, "time"),
                                           " at which no window ends"));
  }
  std::erase_if(labels.rows, [&](std::size_t row) {
    return !std::ranges::binary_search(times, labels.boxes.time_us(row));
  });
  made.labelled = {times.front(), times.back()};
  return labels;
}

void lay_out_labels(plan& made, window_labels labels) {
  follow_transform(labels, detail::shared_in(made.tensor.options).transform);
  std::vector<std::size_t> by_window;
  std::vector<std::int64_t> offsets{0};
  for (const std::int64_t end : labels.ends_us) {
    const auto own = std::ranges::equal_range(
        labels.rows, end, {}, [&](std::size_t row) { return labels.boxes.time_us(row); });
    by_window.insert(by_window.end(), own.begin(), own.end());
    offsets.push_back(std::ssize(by_window));
  }
  made.beside_tensors[layout::labels] = labels.boxes.to_npy(by_window);
  made.beside_tensors[layout::label_offsets] = npy_of(offsets);
}

std::vector<io::box> read_boxes(const std::filesystem::path& path, const events::transform& steps) {
  detail::input_file source(path);
  window_labels labels{box_table(source)};
  const box_table& table = labels.boxes;
  table.require_finite_coordinates();
  labels.rows = all_rows(table);
  follow_transform(labels, steps);
  std::vector<io::box> boxes;
  for (const std::size_t row : labels.rows) {
    // The bounds keep each value within its new type.
    const auto get = [&](box_table::field which) {
      return std::clamp(table.get(row, which), -1e9, 1e9);
    };
    boxes.push_back({table.time_us(row), static_cast<float>(get(box_table::x)),
                     static_cast<float>(get(box_table::y)), static_cast<float>(get(box_table::w)),
                     static_cast<float>(get(box_table::h)),
                     static_cast<std::uint32_t>(get(box_table::class_id))});
  }
  return boxes;
}

}  // namespace densefold::preprocess

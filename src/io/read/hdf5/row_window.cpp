#include "io/read/hdf5/row_window.hpp"

#include <algorithm>
#include <cstring>

namespace densefold::detail {
namespace {

constexpr std::array<std::size_t, 4> bytes_of_field{8, 2, 2, 1};

}  // namespace

row_window::row_window(const hdf5_layout& layout, unsigned threads)
    : layout_(layout),
      end_row_(layout.columns[t_field].rows()),
      workers_(threads),
      scratch_(workers_.size()) {
  for (const event_field field : {t_field, x_field, y_field, p_field}) {
    const auto found = std::ranges::find_if(groups_, [&](const field_group& group) {
      return layout.columns[group.fields[0]].shares_chunks_with(layout.columns[field]);
    });
    group_of_field_[field] = found - groups_.begin();
    (found == groups_.end() ? groups_.emplace_back() : *found).fields.push_back(field);
  }
}

std::size_t row_window::efficient_rows() const {
  constexpr std::size_t rows_per_thread = std::size_t{1} << 17, most = std::size_t{1} << 22;
  const std::size_t chunk_rows = layout_.columns[t_field].rows_per_chunk();
  return std::min(workers_.size() * std::max(rows_per_thread, chunk_rows), most);
}

template <class T>
T* row_window::value_at(event_field field, std::uint64_t row) const {
  return reinterpret_cast<T*>(values_[field].data()) +
         (row - groups_[group_of_field_[field]].first_row);
}

events::view row_window::from(std::uint64_t row, std::size_t ahead, content wanted) {
  if (std::exchange(content_, wanted) != wanted) {
    for (field_group& group : groups_) group.end_row = group.first_row;
  }
  if (row < end_row_ && loaded_end(row) <= row) load(row, std::min(row + ahead, end_row_));
  const std::size_t size = std::max(loaded_end(row), row) - row;
  if (size == 0) return {};
  const std::span times(value_at<const std::int64_t>(t_field, row), size);
  if (wanted == content::times) return {.t = {times.data(), dtype::int64}, .size = size};
  return events::from_columns(times, std::span(value_at<const std::uint16_t>(x_field, row), size),
                              std::span(value_at<const std::uint16_t>(y_field, row), size),
                              std::span(value_at<const std::int8_t>(p_field, row), size));
}

std::span<row_window::field_group> row_window::wanted_groups() {
  return std::span(groups_).first(content_ == content::times ? 1 : groups_.size());
}

std::uint64_t row_window::loaded_end(std::uint64_t row) {
  std::uint64_t end = end_row_;
  for (const field_group& group : wanted_groups()) {
    end = std::min(end, row < group.first_row ? row : group.end_row);
  }
  return end;
}

void row_window::load(std::uint64_t row, std::uint64_t end) {
  try {
    tasks_.clear();
    for (field_group& group : wanted_groups()) plan(group, row, end);
    workers_.run(tasks_.size(),
                 [&](std::size_t i, std::size_t worker) { run(tasks_[i], scratch_[worker]); });
  } catch (...) {
    for (field_group& group : groups_) group.end_row = group.first_row;
    throw;
  }
  for (const chunk_task& task : tasks_) {
    tally_ += task.tally;
    if (task.is_cut) end_row_ = std::min(end_row_, task.first_row + task.rows);
  }
}

/// Keeps the group's loaded rows from `row` on, and adds the tasks that load it up to `end`.
void row_window::plan(field_group& group, std::uint64_t row, std::uint64_t end) {
  const hdf5_column& column = layout_.columns[group.fields[0]];
  const std::uint64_t chunk_rows = column.rows_per_chunk();
  if (row < group.first_row || row >= group.end_row) {
    group.first_row = group.end_row = row - row % chunk_rows;
    row = group.first_row;
  }
  if (group.end_row >= end) return;

  // However small the chunks are, a load has a bounded number of them.
  constexpr std::size_t max_chunks = std::size_t{1} << 14;
  const std::size_t dropped = row - group.first_row, kept = group.end_row - row;
  group.first_row = row;
  for (std::size_t i = 0; group.end_row < end && i < max_chunks; ++i) {
    const std::size_t rows = std::min(chunk_rows, column.rows() - group.end_row);
    tasks_.push_back({&group, group.end_row, rows});
    group.end_row += rows;
  }
  for (const event_field field : group.fields) {
    const std::size_t size = bytes_of_field[field];
    scratch_bytes& values = values_[field];
    if (kept > 0) std::memmove(values.data(), values.data() + dropped * size, kept * size);
    values.take((group.end_row - row) * size, kept * size);
  }
}

void row_window::run(chunk_task& task, chunk_scratch& scratch) const {
  const std::uint64_t row = task.first_row;
  const bool wants_only_times = content_ == content::times;
  const loaded_chunk chunk =
      layout_.columns[task.from->fields[0]].load(row, scratch, wants_only_times);
  task.is_cut = std::exchange(task.rows, chunk.rows) != chunk.rows;

  for (const event_field field : task.from->fields) {
    if (wants_only_times && field != t_field) break;
    const stored_values values = layout_.columns[field].values_in(chunk, scratch);
    std::optional<bad_value> bad;
    if (field == t_field) {
      const std::span times(value_at<std::int64_t>(field, row), chunk.rows);
      bad = convert_times(values, layout_.scale, times.data());
      if (const std::int64_t offset_us = layout_.offset_us; !bad && offset_us != 0) {
        for (std::int64_t& t : times) t += offset_us;
      }
    } else if (field == p_field) {
      bad = convert_polarities(values, layout_.polarities, value_at<std::int8_t>(field, row),
                               task.tally);
    } else {
      bad = convert_coordinates(values, value_at<std::uint16_t>(field, row), task.tally);
    }
    if (bad) layout_.columns[field].fail_at(chunk, *bad);
  }
}

}  // namespace densefold::detail

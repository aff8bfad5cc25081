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
      team_(threads),
      scratch_(team_.size()) {
  for (const event_field field : {t_field, x_field, y_field, p_field}) {
    const auto found = std::ranges::find_if(strips_, [&](const strip& part) {
      return layout.columns[part.fields[0]].shares_chunks_with(layout.columns[field]);
    });
    strip_of_field_[field] = found - strips_.begin();
    (found == strips_.end() ? strips_.emplace_back() : *found).fields.push_back(field);
  }
}

std::size_t row_window::efficient_rows() const {
  constexpr std::size_t rows_per_thread = std::size_t{1} << 17, most = std::size_t{1} << 22;
  const std::size_t chunk_rows = layout_.columns[t_field].rows_per_chunk();
  return std::min(team_.size() * std::max(rows_per_thread, chunk_rows), most);
}

template <class T>
T* row_window::place_of(event_field field, std::uint64_t row) const {
  return reinterpret_cast<T*>(values_[field].data()) +
         (row - strips_[strip_of_field_[field]].first_row);
}

events::view row_window::from(std::uint64_t row, std::size_t ahead, content wanted) {
  if (std::exchange(content_, wanted) != wanted) {
    for (strip& part : strips_) part.end_row = part.first_row;
  }
  if (row < end_row_ && loaded_end(row) <= row) load(row, std::min(row + ahead, end_row_));
  const std::size_t size = std::max(loaded_end(row), row) - row;
  if (size == 0) return {};
  const std::span times(place_of<const std::int64_t>(t_field, row), size);
  if (wanted == content::times) return {.t = {times.data(), dtype::int64}, .size = size};
  return events::from_columns(times, std::span(place_of<const std::uint16_t>(x_field, row), size),
                              std::span(place_of<const std::uint16_t>(y_field, row), size),
                              std::span(place_of<const std::int8_t>(p_field, row), size));
}

std::span<row_window::strip> row_window::wanted_strips() {
  return std::span(strips_).first(content_ == content::times ? 1 : strips_.size());
}

std::uint64_t row_window::loaded_end(std::uint64_t row) {
  std::uint64_t end = end_row_;
  for (const strip& part : wanted_strips()) {
    end = std::min(end, row < part.first_row ? row : part.end_row);
  }
  return end;
}

void row_window::load(std::uint64_t row, std::uint64_t end) {
  try {
    tasks_.clear();
    for (strip& part : wanted_strips()) plan(part, row, end);
    team_.run(tasks_.size(),
              [&](std::size_t i, std::size_t worker) { run(tasks_[i], scratch_[worker]); });
  } catch (...) {
    for (strip& part : strips_) part.end_row = part.first_row;
    throw;
  }
  for (const chunk_task& task : tasks_) {
    tally_ += task.tally;
    if (task.is_cut) end_row_ = std::min(end_row_, task.first_row + task.rows);
  }
}

/// Keeps what the strip has from `row` on, and adds the tasks that take it to `end`.
void row_window::plan(strip& part, std::uint64_t row, std::uint64_t end) {
  const hdf5_column& column = layout_.columns[part.fields[0]];
  const std::uint64_t chunk_rows = column.rows_per_chunk();
  if (row < part.first_row || row >= part.end_row) {
    part.first_row = part.end_row = row - row % chunk_rows;
    row = part.first_row;
  }
  if (part.end_row >= end) return;

  // However small the chunks are, a load has a bounded number of them.
  constexpr std::size_t max_chunks = std::size_t{1} << 14;
  const std::size_t dropped = row - part.first_row, kept = part.end_row - row;
  part.first_row = row;
  for (std::size_t i = 0; part.end_row < end && i < max_chunks; ++i) {
    const std::size_t rows = std::min(chunk_rows, column.rows() - part.end_row);
    tasks_.push_back({&part, part.end_row, rows});
    part.end_row += rows;
  }
  for (const event_field field : part.fields) {
    const std::size_t size = bytes_of_field[field];
    scratch_bytes& values = values_[field];
    if (kept > 0) std::memmove(values.data(), values.data() + dropped * size, kept * size);
    values.take((part.end_row - row) * size, kept * size);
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
      const std::span times(place_of<std::int64_t>(field, row), chunk.rows);
      bad = convert_times(values, layout_.scale, times.data());
      if (const std::int64_t offset_us = layout_.offset_us; !bad && offset_us != 0) {
        for (std::int64_t& t : times) t += offset_us;
      }
    } else if (field == p_field) {
      bad = convert_polarities(values, layout_.polarities, place_of<std::int8_t>(field, row),
                               task.tally);
    } else {
      bad = convert_coordinates(values, place_of<std::uint16_t>(field, row), task.tally);
    }
    if (bad) layout_.columns[field].fail_at(chunk, *bad);
  }
}

}  // namespace densefold::detail

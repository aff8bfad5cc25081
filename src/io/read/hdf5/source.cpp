// HDF5, in any layout that `hdf5_layout` recognises, sliced through the file's own time index if it
// has one. A bookmark's position is a row.

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "dispatch/operations/accumulate.hpp"
#include "io/read/diagnostics.hpp"
#include "io/read/formats.hpp"
#include "io/read/hdf5/layout.hpp"
#include "io/read/hdf5/row_window.hpp"
#include "io/read/hdf5/spikes.hpp"

namespace densefold::detail {
namespace {

/// An entry of a file's own time index. Times include the layout's offset.
struct index_entry {
  std::uint64_t row;
  std::int64_t latest_before_us;  ///< No event before the row is later.
  std::int64_t reached_us;        ///< The event in the row is no earlier.
};

struct stored_index {
  /// Sorted by row, and at least 8192 rows apart.
  std::vector<index_entry> all;
  /// By how much an event may be earlier than one before it.
  std::int64_t max_backstep_us = 0;
};

/// Gathers an index's entries, each of which says that a row is the first to reach a time.
class index_entry_list {
 public:
  explicit index_entry_list(const hdf5_layout& layout)
      : num_rows_(layout.columns[t_field].rows()) {}

  /// Returns false if the index is not in order.
  bool add(std::int64_t row, std::int64_t time_us) {
    constexpr std::uint64_t min_spacing = 8192;
    if (row < std::exchange(last_row_, row) || time_us < std::exchange(last_us_, time_us)) {
      return false;
    }
    const auto first_row = static_cast<std::uint64_t>(row);
    if (!all.empty() && all.back().row == first_row) {
      all.back().reached_us = time_us;
    } else if (first_row < num_rows_ &&
               (all.empty() || first_row >= all.back().row + min_spacing)) {
      all.push_back({first_row, time_us, time_us});
    }
    return true;
  }

  std::vector<index_entry> all;

 private:
  std::uint64_t num_rows_;
  std::int64_t last_row_ = 0;
  std::int64_t last_us_ = INT64_MIN;
};

/// Entry m is the first row whose time is m milliseconds or more.
std::vector<index_entry> from_milliseconds(const hdf5_layout& layout, hdf5_column index) {
  index_entry_list list(layout);
  integer_lookup rows(std::move(index));
  for (std::uint64_t ms = 0; ms < rows.rows(); ++ms) {
    if (!list.add(rows[ms], static_cast<std::int64_t>(1000 * ms))) return {};
  }
  return std::move(list.all);
}

/// An entry has the first row in a period of 2 ms, and its time plus `offset`. The first is -1.
std::vector<index_entry> from_prophesee(const hdf5_layout& layout,
                                        const std::vector<hdf5_column>& index,
                                        std::string_view offset) {
  std::int64_t offset_us = 0;
  std::from_chars(offset.data(), offset.data() + offset.size(), offset_us);
  if (offset_us < -time_scale::limit_us || offset_us > time_scale::limit_us) return {};
  index_entry_list list(layout);
  integer_lookup rows(index[0]), times(index[1]);
  for (std::uint64_t i = 0; i < rows.rows(); ++i) {
    if (times[i] >= 0 && !list.add(rows[i], times[i] - offset_us)) return {};
  }
  return std::move(list.all);
}

/// Spot-checks an index against the times. Those of converted data sets may count from the first
/// event, or be off by one. The last entry's `reached_us` is never used, so it is not checked.
bool fit_the_times(const std::vector<index_entry>& all, const hdf5_column& column) {
  constexpr std::size_t probes = 5;
  if (all.size() < 2) return false;
  integer_lookup times(column);
  for (std::size_t i = 0; i < probes; ++i) {
    const index_entry& probe = all[i * (all.size() - 2) / (probes - 1)];
    if (probe.row > 0 && times[probe.row - 1] > probe.latest_before_us) return false;
    if (times[probe.row] < probe.reached_us) return false;
  }
  const index_entry& last = all.back();
  return times[last.row - 1] <= last.latest_before_us;
}

/// From `ms_to_idx`, `ms_map_idx` or Prophesee's `indexes`. It is empty if the file has no such
/// index, or one that does not fit its times.
stored_index read_stored_index(const hdf5_layout& layout) try {
  const hdf5_column& times = layout.columns[t_field];
  if (layout.scale.unit != io::time_unit::us || times.dataset().node.file().is_cut()) return {};
  stored_index found{.all = {}, .max_backstep_us = usual_backstep_us};
  std::optional<hdf5_node> index = layout.find_nearby("ms_to_idx");
  if (!index) index = layout.find_nearby("ms_map_idx");
  if (index) {
    if (const auto stated = index->integers("max_backstep_us"); stated && stated->size() == 1) {
      found.max_backstep_us = stated->front();
    }
    if (found.max_backstep_us < 0 || found.max_backstep_us > usual_backstep_us) return {};
    found.all = from_milliseconds(layout, as_column(*index));
  } else if (const std::optional<hdf5_node> table = layout.groups[0].find("indexes")) {
    const std::vector<hdf5_column> columns = columns_named(*table, {"id", "ts"});
    if (!columns.empty()) found.all = from_prophesee(layout, columns, table->text("offset"));
  }
  if (!fit_the_times(found.all, times)) return {};
  for (index_entry& each : found.all) {
    each.latest_before_us += layout.offset_us;
    each.reached_us += layout.offset_us;
  }
  return found;
} catch (const data_error&) {
  return {};  // The caller reads the times instead.
} catch (const limit_error&) {
  return {};
}

/// Triggers are stored apart from the events. Each is given out once the events have reached its
/// time.
class trigger_table {
 public:
  explicit trigger_table(const hdf5_layout& layout)
      : columns_(layout.triggers.begin(), layout.triggers.end()),
        offset_us_(layout.offset_us),
        end_row_(columns_.empty() ? 0 : columns_[0].rows()) {}

  bool has_more() const { return row < end_row_; }

  /// Returns the bounds of their times. `kept` may be null.
  time_bounds pass_until(std::int64_t time_us, std::vector<events::trigger>* kept) {
    time_bounds passed;
    try {
      for (; has_more(); ++row, ++count) {
        const std::int64_t t = columns_[0][row] + offset_us_;
        if (t > time_us) break;
        const events::trigger edge{t, static_cast<std::uint8_t>(columns_[1][row]),
                                   columns_[2][row] > 0};
        if (kept != nullptr) kept->push_back(edge);
        passed.include({t, t});
      }
    } catch (const truncation_error&) {
      end_row_ = row;
    }
    return passed;
  }

  std::uint64_t row = 0;
  std::uint64_t count = 0;

 private:
  std::vector<integer_lookup> columns_;
  std::int64_t offset_us_;
  std::uint64_t end_row_;
};

class hdf5_source final : public event_source {
 public:
  /// `root` is a node of `contents`.
  hdf5_source(input_file& file, std::unique_ptr<const hdf5_file> contents, const hdf5_node& root,
              const io::open_options& options)
      : format_(file.peek().starts_with(matlab_signature) ? "mat" : "hdf5"),
        input_(file),
        file_(std::move(contents)),
        layout_(root, options),
        window_(layout_, options.threads),
        triggers_(layout_) {}

  std::string_view format() const override { return format_; }
  std::optional<events::sensor_size> sensor() const override { return layout_.sensor; }
  events::raw_tally tally() const override { return {.triggers = triggers_.count}; }

  events::view next_events(std::vector<events::trigger>* triggers, std::size_t wanted) override {
    const events::view block =
        window_.from(row_, wanted > 0 ? wanted : rows_ahead(), row_window::content::events);
    if (triggers_.has_more()) {
      triggers_.pass_until(block.size > 0 ? bounds_of(block, {}).latest_us : INT64_MAX, triggers);
    }
    go_to(row_ + block.size);
    return block;
  }

  std::vector<message> warnings(const events::raw_tally& /*decoded*/) const override {
    std::vector<message> all = layout_.warnings;
    if (window_.end_row() < num_rows()) {
      all.push_back(cut_after(window_.end_row(), num_rows()));
    } else if (file_->is_cut()) {
      all.emplace_back("the file was cut short");
    }
    warn_of(window_.tally(), all);
    return all;
  }

  std::optional<stored_records> all_records() const override {
    const hdf5_column& times = layout_.columns[t_field];
    std::optional<stored_records> records = times.records();
    if (!records || !layout_.triggers.empty() || layout_.offset_us != 0) return std::nullopt;
    records->format.scale = layout_.scale;
    records->format.polarities = layout_.polarities;
    for (const event_field field : {t_field, x_field, y_field, p_field}) {
      const hdf5_column& column = layout_.columns[field];
      if (!column.shares_chunks_with(times) || !column.records()) return std::nullopt;
      records->format.fields[field] = column.record_field();
    }
    return records;
  }

  std::optional<bookmark> mark() const override { return bookmark{row_, triggers_.row}; }

  void resume(const bookmark& place) override {
    triggers_.row = std::max(triggers_.row, std::any_cast<std::uint64_t>(place.state));
    go_to(place.position);
    resumed_at_ = row_;
  }

  std::optional<time_bounds> skim() override {
    if (!index_) index_ = read_stored_index(layout_);
    const std::vector<index_entry>& all = index_->all;
    const auto next = std::ranges::upper_bound(all, row_, {}, &index_entry::row);
    if (next == all.end()) return skim_times(UINT64_MAX);
    if (next == all.begin() || next[-1].row != row_) return skim_times(next->row - row_);

    const std::int64_t reached_us = next[-1].reached_us;
    time_bounds bounds{reached_us - index_->max_backstep_us, next->latest_before_us};
    bounds.include(triggers_.pass_until(reached_us, nullptr));
    row_ = next->row;
    return bounds;
  }

  bool has_believed_an_index() const override { return index_ && !index_->all.empty(); }

  std::optional<std::int64_t> time_at(const bookmark& place) override {
    const events::view rows =
        window_.from(place.position, fewest_rows_ahead, row_window::content::events);
    if (rows.size == 0) return std::nullopt;
    return *static_cast<const std::int64_t*>(rows.t.data);
  }

  bool is_one_piece() const override {
    return std::ranges::any_of(layout_.columns, [](const hdf5_column& column) {
      constexpr std::uint64_t many_rows = std::uint64_t{1} << 19;
      return std::min(column.rows_per_chunk(), column.rows()) >= many_rows &&
             column.rows() <= 4 * column.rows_per_chunk();
    });
  }

 private:
  static constexpr std::size_t fewest_rows_ahead = std::size_t{1} << 14;

  std::uint64_t num_rows() const { return layout_.columns[t_field].rows(); }

  /// A slice may end at any row, so read ahead by only a quarter of what has been used so far.
  std::size_t rows_ahead() const {
    return std::clamp<std::size_t>((row_ - resumed_at_) / 4, fewest_rows_ahead,
                                   window_.efficient_rows());
  }

  void go_to(std::uint64_t row) {
    row_ = row;
    input_.show_progress(row < window_.end_row() ? row : num_rows(), num_rows());
  }

  std::optional<time_bounds> skim_times(std::uint64_t most) {
    constexpr std::uint64_t stretch_rows = std::uint64_t{1} << 14;
    // In a file that was cut short, any field may be the first to end, so all must be loaded.
    const auto wanted = file_->is_cut() ? row_window::content::events : row_window::content::times;
    const events::view rows = window_.from(row_, std::min(most, window_.efficient_rows()), wanted);
    const std::span times(static_cast<const std::int64_t*>(rows.t.data),
                          std::min({rows.size, most, stretch_rows}));
    if (times.empty()) {
      if (!triggers_.has_more()) return std::nullopt;
      return triggers_.pass_until(INT64_MAX, nullptr);
    }
    const auto [earliest_us, latest_us] = std::ranges::minmax(times);
    time_bounds bounds = triggers_.pass_until(latest_us, nullptr);
    bounds.include({earliest_us, latest_us});
    row_ += times.size();
    return bounds;
  }

  std::string_view format_;
  input_file& input_;
  std::unique_ptr<const hdf5_file> file_;
  hdf5_layout layout_;
  row_window window_;
  trigger_table triggers_;
  std::optional<stored_index> index_;
  std::uint64_t row_ = 0;
  std::uint64_t resumed_at_ = 0;
};

}  // namespace

std::unique_ptr<event_source> open_hdf5(input_file& file, const io::open_options& options) {
  auto contents = std::make_unique<const hdf5_file>(file);
  const hdf5_node root(*contents);
  if (std::unique_ptr<event_source> sample = open_spikes(file, root, options)) return sample;
  return std::make_unique<hdf5_source>(file, std::move(contents), root, options);
}

}  // namespace densefold::detail

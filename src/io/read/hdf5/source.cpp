// HDF5, in any layout that `hdf5_layout` recognises. A bookmark's position is a row.

#include "io/read/flaws.hpp"
#include "io/read/formats.hpp"
#include "io/read/hdf5/milestones.hpp"
#include "io/read/hdf5/row_window.hpp"

namespace densefold::detail {
namespace {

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

time_bounds bounds_of_rows(const events::view& rows) {
  const auto [earliest, latest] =
      std::ranges::minmax(std::span(static_cast<const std::int64_t*>(rows.t.data), rows.size));
  return {earliest, latest};
}

class hdf5_source final : public event_source {
 public:
  hdf5_source(input_file& file, const io::open_options& options)
      : input_(file),
        file_(file),
        layout_(file_, options),
        window_(layout_, options.threads),
        triggers_(layout_) {}

  std::string_view format() const override { return "hdf5"; }
  std::optional<events::sensor_size> sensor() const override { return layout_.sensor; }
  events::raw_tally tally() const override { return {.triggers = triggers_.count}; }

  events::view next_events(std::vector<events::trigger>* triggers, std::size_t wanted) override {
    const events::view block =
        window_.from(row_, wanted > 0 ? wanted : rows_ahead(), row_window::content::events);
    if (triggers_.has_more()) {
      triggers_.pass_until(block.size > 0 ? bounds_of_rows(block).latest_us : INT64_MAX, triggers);
    }
    go_to(row_ + block.size);
    return block;
  }

  std::vector<message> warnings(const events::raw_tally& /*decoded*/) const override {
    std::vector<message> all = layout_.warnings;
    if (window_.end_row() < num_rows()) {
      all.push_back(concat("the file was cut short: it holds ", window_.end_row(), " of its ",
                           counted(num_rows(), "event")));
    } else if (file_.is_cut()) {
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
    // The file's position serves only to report progress.
    const double share =
        row < window_.end_row() ? static_cast<double>(row) / static_cast<double>(num_rows()) : 1;
    input_.seek(
        static_cast<std::uint64_t>(share * static_cast<double>(input_.size_bytes().value_or(0))));
  }

  std::optional<time_bounds> skim_times(std::uint64_t most) {
    constexpr std::uint64_t stretch_rows = std::uint64_t{1} << 14;
    // In a file that was cut short, any field may be the first to end, so all must be loaded.
    const auto wanted = file_.is_cut() ? row_window::content::events : row_window::content::times;
    events::view times = window_.from(row_, std::min(most, window_.efficient_rows()), wanted);
    times.size = std::min({times.size, most, stretch_rows});
    if (times.size == 0) {
      if (!triggers_.has_more()) return std::nullopt;
      return triggers_.pass_until(INT64_MAX, nullptr);
    }
    time_bounds bounds = bounds_of_rows(times);
    bounds.include(triggers_.pass_until(bounds.latest_us, nullptr));
    row_ += times.size;
    return bounds;
  }

  input_file& input_;
  hdf5_file file_;
  hdf5_layout layout_;
  row_window window_;
  trigger_table triggers_;
  std::optional<stored_index> index_;
  std::uint64_t row_ = 0;
  std::uint64_t resumed_at_ = 0;
};

}  // namespace

std::unique_ptr<event_source> open_hdf5(input_file& file, const io::open_options& options) {
  return std::make_unique<hdf5_source>(file, options);
}

}  // namespace densefold::detail

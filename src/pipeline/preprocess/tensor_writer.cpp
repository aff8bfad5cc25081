#include "pipeline/preprocess/tensor_writer.hpp"

#include "io/table_columns.hpp"
#include "pipeline/read_ahead.hpp"
#include "pipeline/warnings.hpp"

namespace densefold::preprocess {

using detail::concat;
using detail::counted;

tensor_writer::tensor_writer(const context& ctx, const plan& wanted, io::reader& file,
                             unsigned threads, std::uint64_t max_bytes,
                             progress_callback on_progress)
    : file_(file),
      threads_(threads),
      on_progress_(std::move(on_progress)),
      max_windows_(ctx.options().max_windows),
      max_bytes_(max_bytes),
      labelled_(wanted.labelled),
      stream_(events::open_stream(ctx, wanted.tensor.options)),
      is_dense_(std::holds_alternative<events::surface_options>(wanted.tensor.options) ||
                std::holds_alternative<events::tore_options>(wanted.tensor.options)) {
  std::visit(
      [this](const auto& options) {
        sensor_ = options.sensor;
        windows_ = options.windows;
        const bool has_windows = windows_.duration_us != 0 || windows_.list;
        includes_end_ = has_windows && options.convention == events::convention::rvt;
        is_by_count_ = windows_.count != 0;
        if constexpr (requires { options.count_bins; }) {
          is_by_count_ |= !has_windows && (options.count != 0 || options.count_bins != 0);
        }
      },
      wanted.tensor.options);
}

/// By the pace of the first events. It only decides whether the windows are counted beforehand.
bool tensor_writer::may_pass_the_limit() {
  if (windows_.duration_us == 0) return false;
  const std::span<const std::int64_t> times = detail::table_columns(file_.next_events()).t;
  const double span_us = times.empty() ? 0 : static_cast<double>(times.back() - times.front());
  const double share = static_cast<double>(file_.position_bytes()) /
                       static_cast<double>(file_.size_bytes().value_or(1));
  file_.rewind();
  const auto step_us =
      static_cast<double>(windows_.step != 0 ? windows_.step : windows_.duration_us);
  return span_us / step_us * static_cast<double>(window_bytes()) >
         share * static_cast<double>(max_bytes_) / 4;
}

/// Reads the file once more if the stream needs that, or if it may spare work that is refused.
void tensor_writer::look_ahead() {
  if (stream_.needs_preview() || (!stream_.total_windows() && may_pass_the_limit())) {
    {
      read_ahead blocks(file_, threads_);
      for (auto next = blocks.next(); next.events.size > 0 && stream_.preview(next.events);
           next = blocks.next()) {
        on_progress_(read_);
      }
    }
    stream_.end_preview();
    file_.rewind();
  }
  check_count(stream_.total_windows().value_or(0));
}

void tensor_writer::rehearse(outcome& done) {
  look_ahead();
  pass(done);
  done.output_bytes = ends_us_.size() * window_bytes();
}

void tensor_writer::write(const std::filesystem::path& path, container format, outcome& done) {
  look_ahead();
  const extents& shape = stream_.window_shape();
  if (format == container::npy) {
    npy_.emplace(path, shape, stream_.dtype());
  } else {
    // Shuffling does nothing to single bytes, and is what RVT's files state.
    hdf5_.emplace(path, threads_)
        .add_array({.path = "data",
                    .type = stream_.dtype(),
                    .item_shape = {shape.begin(), shape.end()},
                    .shuffles = is_dense_ || size_of(stream_.dtype()) == 1,
                    .block_bytes = 128 << 10});
  }
  pass(done);
  if (npy_) npy_->commit();
  if (hdf5_) hdf5_->commit();
  done.output_bytes = file_size(path);
}

void tensor_writer::pass(outcome& done) {
  const auto on_window = [this](const events::window& next) { take(next); };
  read_ahead blocks(file_, threads_);
  for (auto next = blocks.next(); next.events.size > 0; next = blocks.next()) {
    block_times_ = detail::table_columns(next.events).t;
    stream_.push(next.events, on_window);
    time_before_block_us_ = std::exchange(block_times_, {}).back();
    read_.num_events += next.events.size;
    read_.done_bytes = next.position_bytes;
    on_progress_(read_);
  }
  stream_.flush(on_window);

  for (const auto& more :
       {file_.warnings(), detail::describe_repairs(stream_.report().events, sensor_)}) {
    done.warnings.insert(done.warnings.end(), more.begin(), more.end());
  }
  check_coverage(done);
  done.shape = {std::ssize(ends_us_)};
  done.shape.insert(done.shape.end(), stream_.window_shape().begin(), stream_.window_shape().end());
  done.dtype = stream_.dtype();
  done.num_events = read_.num_events;
}

void tensor_writer::take(const events::window& next) {
  check_count(next.index + 1);
  const tensor_view& values = next.values;
  if (npy_) npy_->append(values);
  if (hdf5_) hdf5_->append(0, {static_cast<const std::byte*>(values.data), values.size_bytes()});
  edges_.insert(edges_.end(), {next.range.begin, next.range.end});
  ends_us_.push_back(end_of(next));
  if (next.num_events == 0) ++num_empty_;
  on_progress_(read_);
}

std::int64_t tensor_writer::end_of(const events::window& next) const {
  if (windows_.ends_us) return (*windows_.ends_us)[next.index];
  if (!is_by_count_) return next.range.end - (includes_end_ ? 1 : 0);
  // A window is complete with its last event, or with the next one.
  const std::int64_t last =
      std::min<std::int64_t>(next.range.end - read_.num_events, std::ssize(block_times_)) - 1;
  return last < 0 ? time_before_block_us_ : block_times_[last];
}

void tensor_writer::check_count(std::uint64_t num_windows) const {
  if (num_windows > max_windows_) {
    detail::fail<limit_error>("it would have more windows than ", detail::option("max_windows"),
                              " (", max_windows_, ")");
  }
  if (num_windows > max_bytes_ / window_bytes()) {
    detail::fail<limit_error>("it would have ", counted(num_windows, "window"), " of ",
                              window_bytes(), " bytes, past the limit of ", max_bytes_, " bytes; ",
                              detail::option("max_output_bytes"), " raises it");
  }
}

std::uint64_t tensor_writer::window_bytes() const {
  return std::max<std::uint64_t>(stream_.window_shape().num_elements() * size_of(stream_.dtype()),
                                 1);
}

/// Times in another unit, or on another clock, would otherwise give a data set of zeros.
void tensor_writer::check_coverage(outcome& done) const {
  const events::stream_report report = stream_.report();
  if (!report.times || report.num_events == 0) {
    done.warnings.emplace_back("it holds no events");
    return;
  }
  const std::string spans =
      concat("the recording runs from ", report.times->begin, " to ", report.times->end - 1, " us",
             ends_us_.empty() ? ""
                              : concat(", and the windows end from ", ends_us_.front(), " to ",
                                       ends_us_.back(), " us"));
  // A quiet scene may have a label a little outside its events.
  constexpr std::int64_t early_us = 100'000, late_us = 1'000'000;
  if (labelled_ && (labelled_->begin < report.times->begin - early_us ||
                    labelled_->end > report.times->end + late_us)) {
    detail::fail<data_error>("its labels run from ", labelled_->begin, " to ", labelled_->end,
                             " us, but ", spans, "; if they were made with Metavision, use ",
                             detail::the_option("shift_time"));
  }
  const std::uint64_t num_outside = report.events.outside_windows;
  if (num_outside >= report.num_events) {
    detail::fail<data_error>("no event is in any window: ", spans);
  }
  if (num_outside > report.num_events - report.num_events / 10) {
    done.warnings.push_back(
        concat("left out ", num_outside, " of ", counted(report.num_events, "event"), ": ", spans));
  } else if (num_empty_ > 0 && (windows_.ends_us || windows_.list)) {
    done.warnings.push_back(concat("found no events for ", num_empty_, " of ",
                                   counted(ends_us_.size(), "window"), ": ", spans));
  }
}

}  // namespace densefold::preprocess

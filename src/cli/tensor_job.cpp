#include "cli/tensor_job.hpp"

#include <algorithm>
#include <iostream>

#include "cli/flag_names.hpp"
#include "cli/output_path.hpp"
#include "cli/progress_bar.hpp"
#include "io/wording.hpp"

namespace densefold::cli {
namespace {

events::table read_sorted(io::reader& file) {
  events::table all;
  recording_figures found;
  read_through(file, false, [&](const events::view& block) {
    const detail::event_columns columns(block);
    found.add(columns);
    all.t.insert(all.t.end(), columns.t.begin(), columns.t.end());
    all.x.insert(all.x.end(), columns.x.begin(), columns.x.end());
    all.y.insert(all.y.end(), columns.y.begin(), columns.y.end());
    all.p.insert(all.p.end(), columns.p.begin(), columns.p.end());
  });
  if (found.inversions == 0) return all;
  events::sort_by_time(all);
  warn("sorted the events, whose time stepped back " + detail::counted(found.inversions, "time"));
  return all;
}

/// Whether to find the output's size at once: it is heading past a limit, and has already outgrown
/// the input, so that another pass costs little beside it.
bool is_worth_counting(std::uint64_t num_windows, std::uint64_t window_bytes,
                       const io::progress& read, const output_limits& limits) {
  const std::uint64_t input_bytes = read.total_bytes.value_or(0);
  const std::uint64_t most_windows = std::min(limits.max_windows, limits.max_bytes / window_bytes);
  const double share_read = static_cast<double>(read.done_bytes) / static_cast<double>(input_bytes);
  return num_windows * window_bytes / 2 > input_bytes &&
         static_cast<double>(num_windows) > share_read * static_cast<double>(most_windows);
}

/// Reads the file apart from any pass that is under way.
std::uint64_t count_windows_in(io::reader file, events::stream what) {
  io::window_reader pass(file, std::move(what));
  pass.preview_file();
  return pass.stream().total_windows().value_or(0);
}

}  // namespace

void tensor_job::run(const stream_maker& make) const {
  const context ctx = backend_.open();
  check_flags(ctx, make);

  io::reader file = input_.open(backend_.options.threads);
  tensor_report done{.sensor = sensor_of(file)};
  if (wants_report_) done.windows.emplace();
  const fresh_stream fresh = [&] { return make(ctx, done.sensor); };
  with_flag_names(
      [&] { sorts_ ? stream_sorted(file, fresh, done) : stream_file(file, fresh, done); });

  if (done.call.num_events == 0) warn(input_.path.string() + " holds no events");
  done.warn_of_losses();
  if (writes_to_standard_output()) return;
  std::cout << (wants_report_ ? done.to_json() : npy_.string() + ": " + done.summary()) << '\n';
}

bool tensor_job::writes_to_standard_output() const {
  return is_standard_output(npy_) || (png_ && is_standard_output(*png_));
}

void tensor_job::check_flags(const context& ctx, const stream_maker& make) const {
  try {
    events::stream trial = make(ctx, input_.options.sensor.value_or(events::sensor_size{1, 1}));
    trial.end_preview();
  } catch (const backend_error&) {
    throw;
  } catch (const error& wrong) {  // With no events yet, only the flags can be at fault.
    throw argument_error(in_flag_names(wrong.what()));
  }
  if (png_ && collide(npy_, *png_)) {
    throw argument_error("-o and --png name the same file, " + png_->string());
  }
  if (wants_report_ && writes_to_standard_output()) {
    throw argument_error("--report needs standard output, which -o or --png already takes");
  }
  check_output("-o", npy_, input_.path);
  if (png_) check_output("--png", *png_, input_.path);
}

events::sensor_size tensor_job::sensor_of(io::reader& file) const {
  if (const std::optional<events::sensor_size> stated = input_.stated_sensor(file)) return *stated;
  file.make_rewindable();
  recording_figures found;
  read_through(file, true,
               [&](const events::view& block) { found.add(detail::event_columns(block)); });
  file.rewind();
  return infer_sensor(found);
}

// A slip such as 50us for 50ms should not fill the disk, but a long recording may need terabytes.
output_limits tensor_job::limits_for(const io::reader& file) const {
  constexpr std::uint64_t plausible_growth = 100;
  const std::uint64_t input_bytes = file.size_bytes().value_or(file.position_bytes());
  return {backend_.options.max_windows,
          max_output_bytes_.value_or(
              std::max(backend_.options.max_output_bytes, plausible_growth * input_bytes))};
}

void tensor_job::stream_file(io::reader& file, const fresh_stream& fresh,
                             tensor_report& done) const {
  progress_bar bar;
  io::progress read{.total_bytes = file.size_bytes()};
  io::window_reader source(file, fresh(),
                           {.on_progress = [&](const io::progress& now) { bar.show(read = now); },
                            .ends_at_last_window = end_us_.has_value()});
  const events::stream& stream = source.stream();
  tensor_output output(npy_, png_, stream.window_shape(), stream.dtype());
  std::error_code absent;
  const bool can_reopen = std::filesystem::is_regular_file(input_.path, absent);
  const bool is_copy = file.can_rewind() && !can_reopen;
  if (!stream.total_windows() && (stream.needs_preview() || output.needs_count() || is_copy)) {
    source.preview_file();
  }
  std::optional<std::uint64_t> total = stream.total_windows();
  if (total) {
    output.check(*total, true, limits_for(file));
    output.expect(*total);
  }

  for (const events::window& next : source) {
    const std::uint64_t count = next.index + 1;
    if (!total) total = stream.total_windows();
    if (!total && can_reopen &&
        is_worth_counting(count, output.window_bytes(), read, limits_for(file))) {
      total = count_windows_in(input_.open(backend_.options.threads), fresh());
    }
    output.check(std::max(total.value_or(0), count), total.has_value(), limits_for(file));
    output.append(next.values);
    done.note(next);
  }
  output.commit();
  bar.clear();
  input_.warn_of(source.warnings());
  done.call = stream.report();
  done.has_read_all = !source.ended_early();
}

void tensor_job::stream_sorted(io::reader& file, const fresh_stream& fresh,
                               tensor_report& done) const {
  const events::table all = read_sorted(file);
  input_.warn_of(file.warnings());
  events::stream source = fresh();
  source.preview(all);
  source.end_preview();
  const std::uint64_t total = source.total_windows().value_or(0);
  tensor_output output(npy_, png_, source.window_shape(), source.dtype());
  output.check(total, true, limits_for(file));
  output.expect(total);
  const auto write = [&](const events::window& next) {
    output.append(next.values);
    done.note(next);
  };
  source.push(all, write);
  source.flush(write);
  output.commit();
  done.call = source.report();
}

}  // namespace densefold::cli

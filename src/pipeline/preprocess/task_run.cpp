#include "pipeline/preprocess/task_run.hpp"

#include "base/errors.hpp"
#include "base/thread_pool.hpp"
#include "base/wording.hpp"
#include "events/stream/stream_driver.hpp"
#include "pipeline/checks.hpp"
#include "pipeline/preprocess/layout.hpp"
#include "pipeline/preprocess/presets.hpp"
#include "pipeline/preprocess/record.hpp"
#include "pipeline/preprocess/staging.hpp"

namespace densefold::preprocess {
namespace {

namespace fs = std::filesystem;
using detail::concat;
using detail::counted;

/// Takes a recording through the pipeline, and notes when each window ends.
class recording_pass final : public io::window_sink {
 public:
  /// `file` is at its start.
  recording_pass(context& ctx, const job& whole, const plan& wanted, io::reader& file,
                 unsigned threads, const progress_callback& on_progress)
      : job_(whole),
        plan_(wanted),
        threads_(threads),
        on_progress_(on_progress),
        index_(index_for_seeking(file)),
        windows_(ctx, file, wanted.tensor.options, whole.filters, pull_options()) {}

  /// Writes the tensors, and adds their shape, size and warnings to `done`. Without a path, it does
  /// all but the writing.
  void run(const std::optional<fs::path>& path, outcome& done) {
    if (path) {
      file_.emplace(*path, windows_,
                    io::tensor_writer_options{.format = job_.container, .threads = threads_});
    }
    windows_.write_to(*this, job_.max_output_bytes);
    const events::stream_report report = windows_.report();
    for (const auto& more : {windows_.warning_messages(),
                             detail::describe_repairs(
                                 report.events, detail::shared_in(plan_.tensor.options).sensor)}) {
      done.warnings.insert(done.warnings.end(), more.begin(), more.end());
    }
    check_coverage(report, done);
    const extents& shape = windows_.stream().window_shape();
    done.shape = {std::ssize(ends_us)};
    done.shape.insert(done.shape.end(), shape.begin(), shape.end());
    done.dtype = windows_.stream().dtype();
    done.num_events = report.num_events;
    if (file_) file_->commit();
    done.output_bytes =
        path ? file_size(*path) : ends_us.size() * shape.num_elements() * size_of(done.dtype);
  }

  void append(const events::window& next) override {
    if (file_) file_->append(next);
    edges.insert(edges.end(), {next.range.begin, next.range.end});
    ends_us.push_back(end_of(next));
    if (next.num_events == 0) ++num_empty_;
    on_progress_(read_);
  }

  /// Each window's start and end in turn, as in `report::windows`.
  std::vector<std::int64_t> edges;
  /// When each window ends. A window of so many events ends with its last, unless its end was
  /// given.
  std::vector<std::int64_t> ends_us;

 private:
  const detail::slicing& slices() const {
    return detail::stream_access::driver(windows_.stream()).what().outer_slicing();
  }

  /// It seeks only with an index, which shows a clock reset in the part that is skipped. Labels and
  /// listed windows may be on another clock, which only the whole recording can show.
  std::optional<io::time_index> index_for_seeking(io::reader& file) const {
    const auto given = detail::shared_in(job_.tensor.options);
    const bool is_long = file.size_bytes() > io::reader::default_raw_bytes;
    if (!is_long || !(given.start_us || given.end_us) || plan_.labelled) return std::nullopt;
    return io::time_index(file, [this] { on_progress_({}); });
  }

  io::pull_options pull_options() {
    const auto on_progress = [this](const io::progress& now) {
      if (!now.is_preview) read_ = now;
      on_progress_(read_);
    };
    return {.on_progress = on_progress,
            .seeks = index_.has_value(),
            .index = index_ ? &*index_ : nullptr};
  }

  std::int64_t end_of(const events::window& next) const {
    if (slices().rule().is_listed() && !slices().times_us.empty()) {
      return slices().times_us[next.index];
    }
    if (slices().rule().axis() == detail::slice_axis::time) {
      return next.range.end - int{slices().includes_end};
    }
    if (next.num_events == 0) return ends_us.empty() ? 0 : ends_us.back();
    return detail::stream_access::driver(windows_.stream()).last_time_in(next);
  }

  /// Times in another unit, or on another clock, would otherwise give a data set of zeros.
  void check_coverage(const events::stream_report& report, outcome& done) const {
    if (!report.times || report.num_events == 0) {
      done.warnings.emplace_back("it holds no events");
      return;
    }
    const bool has_read_all = !windows_.started_late() && !windows_.ended_early();
    const std::string spans =
        concat(has_read_all ? "the recording" : "the part that was read", " runs from ",
               report.times->begin, " to ", report.times->end - 1, " us",
               ends_us.empty() ? ""
                               : concat(", and the windows end from ", ends_us.front(), " to ",
                                        ends_us.back(), " us"));
    // A quiet scene may have a label a little outside its events.
    constexpr std::int64_t early_us = 100'000, late_us = 1'000'000;
    const std::optional<interval>& labelled = plan_.labelled;
    if (labelled && (labelled->begin < report.times->begin - early_us ||
                     labelled->end > report.times->end + late_us)) {
      detail::fail<data_error>("its labels run from ", labelled->begin, " to ", labelled->end,
                               " us, but ", spans, "; if they were made with Metavision, use ",
                               detail::the_option("shift_time"));
    }
    const std::uint64_t num_outside = report.events.outside_windows;
    if (num_outside >= report.num_events) {
      detail::fail<data_error>("no event is in any window: ", spans);
    }
    if (has_read_all && num_outside > report.num_events - report.num_events / 10) {
      done.warnings.emplace_back(concat("left out ", num_outside, " of ",
                                        counted(report.num_events, "event"), ": ", spans));
    } else if (num_empty_ > 0 && slices().rule().is_listed()) {
      done.warnings.emplace_back(concat("found no events for ", num_empty_, " of ",
                                        counted(ends_us.size(), "window"), ": ", spans));
    }
  }

  const job& job_;
  const plan& plan_;
  unsigned threads_;
  const progress_callback& on_progress_;
  io::progress read_;
  std::uint64_t num_empty_ = 0;

  std::optional<io::time_index> index_;
  io::window_reader windows_;
  std::optional<io::tensor_writer> file_;
};

struct task_run {
  std::optional<outcome> attempt() const {
    outcome done{part};
    try {
      if (!make(done)) return std::nullopt;
    } catch (const cancelled_error&) {
      throw;
    } catch (const fs::filesystem_error& failure) {
      return failed(
          concat("cannot use ", failure.path1().string(), ": ", failure.code().message()));
    } catch (const std::runtime_error& failure) {
      return failed(detail::message_of(failure));
    } catch (const std::bad_alloc&) {
      return failed("out of memory");
    }
    return done;
  }

  outcome failed(message reason) const { return {part, status::failed, std::move(reason)}; }

  /// Returns false if another process holds the lock.
  bool make(outcome& done) const {
    if (fs::is_other(part.input)) detail::fail<io_error>("it is a pipe or a device, not a file");
    // Starting threads would take longer than a small file does.
    constexpr std::uint64_t small_file_bytes = 1 << 16;
    io::open_options reading = whole.reading;
    reading.threads =
        part.input_bytes < small_file_bytes ? 1 : detail::thread_count(ctx.options().threads);
    io::reader file(part.input, reading);
    const plan wanted = plan_for(whole, part, file, ctx.options().max_windows);
    if (!part.labels.empty() && !wanted.labelled) refuse_to_keep_stale_labels();
    if (!wanted.why_left_out.empty()) {
      done = {part, status::left_out, wanted.why_left_out};
      return true;
    }
    done.output = wanted.tensors_in(part.output_root / part.name) / wanted.data_name;
    refuse_to_replace_inputs(done.output.parent_path());
    const record origin(whole, part, wanted);
    done.status = status::skipped;
    staging stage(part);
    // The lock needs write access, so it is taken only if there is something to write or to clear
    // away.
    if ((whole.is_dry_run || !stage.is_there()) && origin.is_finished(done)) return true;
    if (!whole.is_dry_run) {
      if (!stage.try_lock()) return false;
      if (origin.is_finished(done)) return true;
    }
    done.warnings = wanted.warnings;
    done.status = whole.is_dry_run ? status::planned : status::written;
    recording_pass tensors(ctx, whole, wanted, file, reading.threads, on_progress);
    if (whole.is_dry_run) {
      tensors.run(std::nullopt, done);
    } else {
      write(tensors, wanted, origin, stage, done);
    }
    return true;
  }

  void refuse_to_keep_stale_labels() const {
    const fs::path folder = part.output_root / part.name;
    if (fs::exists(folder / (is_rvt(whole.preset) ? layout::rvt_labels_folder : layout::labels))) {
      detail::fail<io_error>(folder.string(), " was made with labels, and there are now none to ",
                             "keep; remove it, or choose another output");
    }
  }

  void refuse_to_replace_inputs(const fs::path& folder) const {
    for (const fs::path& input :
         {part.input, part.times, part.map, part.labels, fs::path(whole.mask_path)}) {
      std::error_code absent;
      if (!fs::equivalent(fs::canonical(input, absent).parent_path(), folder, absent)) continue;
      detail::fail<io_error>("its results would replace ", folder.string(), ", which holds ",
                             input.filename().string(), "; choose another output");
    }
  }

  void write(recording_pass& tensors, const plan& wanted, const record& origin, staging& stage,
             outcome& done) const try {
    const fs::path folder = wanted.tensors_in(stage.folder());
    fs::create_directories(folder);
    tensors.run(folder / wanted.data_name, done);
    small_files beside = wanted.beside_tensors;
    beside[layout::timestamps] = npy_of(tensors.ends_us);
    if (!is_rvt(whole.preset)) beside[layout::windows] = npy_of(tensors.edges, {2});
    write_files(folder, beside);
    write_files(stage.folder() / layout::rvt_labels_folder, wanted.labels);
    origin.write(folder, done);

    std::vector<fs::path> parts{wanted.subfolder};
    if (!wanted.labels.empty()) parts.insert(parts.begin(), layout::rvt_labels_folder);
    // Where locks do not reach from one machine to another, a second job may have done the same.
    outcome theirs = done;
    try {
      if (!origin.is_finished(theirs)) stage.publish(parts);
    } catch (const fs::filesystem_error&) {
      if (!origin.is_finished(theirs)) throw;
    }
  } catch (const io_error& failure) {
    throw io_error(stage.in_final_names(failure.message()));
  }

  context& ctx;
  const job& whole;
  const task& part;
  const progress_callback& on_progress;
};

}  // namespace

std::optional<outcome> attempt(context& ctx, const job& whole, const task& part,
                               const progress_callback& on_progress) {
  return task_run{ctx, whole, part, on_progress}.attempt();
}

}  // namespace densefold::preprocess

#include <chrono>
#include <cmath>
#include <csignal>
#include <iostream>

#include "base/wording.hpp"
#include "cli/filter_flags.hpp"
#include "cli/flag_names.hpp"
#include "cli/interrupt.hpp"
#include "cli/on_cluster.hpp"
#include "cli/progress_bar.hpp"
#include "cli/recording_input.hpp"
#include "cli/tensor_choice.hpp"
#include "cli/values.hpp"
#include "cli/window_flags.hpp"

namespace densefold::cli {
namespace {

/// Shows how a run goes, and ends it on Ctrl-C.
class run_display {
 public:
  explicit run_display(const preprocess::task_list& found) : tally_(found) {}

  void on_progress(const io::progress& now) {
    if (pending_stop() != 0) throw cancelled_error("stopped");
    if (now.done_bytes <= shown_bytes_) return;
    shown_bytes_ = now.done_bytes;
    bar_.show(now);
  }

  void on_outcome(const preprocess::outcome& done) {
    bar_.clear();
    std::cout << tally_.add(done) << '\n' << std::flush;
    const std::string name = done.task.input.string() + ": ";
    for (const std::string& warning : done.warnings) warn(name + in_flag_names(warning));
    if (done.status != preprocess::status::failed) return;
    report_error((done.reason.starts_with(done.task.input.string()) ? "" : name) +
                 in_flag_names(done.reason));
  }

  /// Returns how many failed.
  std::uint64_t conclude() {
    bar_.clear();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start_;
    std::cout << tally_.summary(taken.count()) << '\n' << std::flush;
    return tally_.count(preprocess::status::failed);
  }

 private:
  preprocess::tally tally_;
  progress_bar bar_;
  std::uint64_t shown_bytes_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

struct preprocess_data_set {
  preprocess::job job;
  std::string scheduler;
  tensor_choice tensor;
  window_flags windows;
  filter_flags filters;
  recording_input input;
  backend_choice backend;

  std::vector<flag_group> flags() {
    flag_group own{
        "Options",
        {{.names = "IN",
          .value_name = "PATH",
          .help = "Recordings, or folders to search for them",
          .set = [this](auto text) { job.inputs.emplace_back(text); },
          .is_required = true,
          .is_repeated = true},
         {"-o,--output", "DIR", "Gets a folder for each recording",
          [this](auto text) { job.output = text; }, required},
         {"--match", "GLOB", "Which files in those folders, as in 'left/*.h5' [by extension]",
          [this](auto text) { job.match = text; }},
         {"--format", "NAME", "hdf5 or npy [hdf5]",
          [this](auto text) { job.container = preprocess::parse_container(text); }},
         {"--dry-run", "", "Only say what would be written, and how large it is",
          [this](auto) { job.is_dry_run = true; }},
         {"--overwrite", "", "Replace results of another input or with other parameters",
          [this](auto) { job.overwrites = true; }},
         {"--stall-timeout", "DURATION", "Give up a recording that makes no progress so long [60s]",
          [this](auto text) {
            job.stall_timeout =
                std::chrono::microseconds(std::llround(std::min(parse_length_us(text), 1e18)));
          }},
         {"--scheduler", "ADDRESS", "Run on this Dask cluster, as in tcp://head:8786",
          [this](auto text) { scheduler = text; }}}};
    flag_group tensor_flags = tensor.flags();
    tensor_flags.flags.push_back(
        {"--rectify", "PATTERN", rectify_help, [this](auto text) { job.map_pattern = text; }});
    return {std::move(own),
            std::move(tensor_flags),
            windows.flags_with_pattern(job.times_pattern),
            filters.step_flags(),
            input.option_flags(),
            filters.awkward_input_flags("Awkward input"),
            backend.output_limit_flags(),
            backend.flags()};
  }

  void complete_job() {
    if (filters.sorts) throw argument_error("preprocess cannot sort; convert can");
    job.preset = tensor.preset;
    job.reading = input.options;
    job.max_output_bytes = backend.max_output_bytes;
    job.mask_path = filters.mask_path;
    job.tensor.options = tensor.options();
    std::visit(
        [this](auto& options) {
          windows.default_to(options.windows.duration_us);
          options.rules = filters.rules;
          if (!filters.has_transform()) return;
          if (!job.reading.sensor) throw argument_error("a filter needs --sensor WxH here");
          options.transform = filters.after_steps(events::transform(*job.reading.sensor));
        },
        job.tensor.options);
    windows.apply_to(job.tensor.options);
  }

  void run() {
    complete_job();
    const auto found = with_flag_names([&] { return preprocess::find_tasks(job); });
    if (!scheduler.empty()) continue_on_cluster(scheduler, job, backend);

    std::optional<context> ctx;  // Opened only by the process that does the work.
    const auto open = [&]() -> const context& { return ctx ? *ctx : ctx.emplace(backend.open()); };
    run_display display(found);
    defer_interrupts();
    try {
      preprocess::run({open}, job, found.tasks,
                      {[&](const io::progress& now) { display.on_progress(now); },
                       [&](const preprocess::outcome& done) { display.on_outcome(done); }});
    } catch (const cancelled_error&) {
      warn("stopped; the same command goes on from here");
    }
    const std::uint64_t num_failed = display.conclude();
    if (pending_stop() != 0) std::raise(pending_stop());
    if (num_failed > 0) throw error(detail::counted(num_failed, "recording") + " failed");
  }
};

}  // namespace

command preprocess_command() {
  return make_command<preprocess_data_set>(
      "preprocess", "Turn a data set into tensors, here or on a Dask cluster",
      "Run again, it skips what is finished. In a PATTERN, {folder} and {stem} stand for each\n"
      "recording's folder and file name without extensions, and {name} for its place in DIR.\n"
      "Examples: densefold preprocess gen4 -o tensors --preset rvt-gen4\n"
      "  densefold preprocess drives -o grids --representation voxel --bins 5 --window 50ms");
}

}  // namespace densefold::cli

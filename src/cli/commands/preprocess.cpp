#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <system_error>

#include "base/file_descriptor.hpp"
#include "base/wording.hpp"
#include "cli/flags/backend.hpp"
#include "cli/flags/filters.hpp"
#include "cli/flags/input.hpp"
#include "cli/flags/tensor.hpp"
#include "cli/flags/values.hpp"
#include "cli/flags/windows.hpp"
#include "cli/messages.hpp"
#include "cli/terminal.hpp"
#include "densefold/error.hpp"
#include "events/representations/descriptor.hpp"
#include "io/boxes/box_filter.hpp"
#include "pipeline/preprocess/presets.hpp"

namespace densefold::cli {

namespace {

/// Hands the job to the Python package, which takes this process's place.
[[noreturn]] void continue_on_cluster(const std::string& scheduler, const preprocess::job& whole,
                                      const backend_choice& backend) {
  const char* const python = std::getenv("_DENSEFOLD_PYTHON");  // python/scripts/command.py
  if (python == nullptr) {
    throw argument_error(
        "--scheduler needs the command that comes with the Python package, "
        "densefold[dask]");
  }
  const int job_file = ::memfd_create("job", 0);
  const context_options& options = backend.options;
  // The working folder, which -c puts on the path, may hold any module.
  constexpr const char* script =
      "import sys; sys.path = [each for each in sys.path if each]\n"
      "from densefold._preprocess_command import main; main(*sys.argv[1:])";
  std::vector<std::string> words{python,
                                 "-c",
                                 script,
                                 scheduler,
                                 std::to_string(job_file),
                                 backend.name,
                                 options.memory == gpu_memory::managed ? "managed" : "device",
                                 std::to_string(options.threads),
                                 std::to_string(options.budget_bytes),
                                 std::to_string(options.max_windows),
                                 std::to_string(options.max_buffered_events)};
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  if (job_file >= 0 && detail::write_all(job_file, preprocess::pack(whole))) {
    ::execv(python, arguments.data());
  }
  throw std::system_error(errno, std::generic_category(), std::string("cannot start ") + python);
}

/// Shows how a run goes, and ends it on Ctrl-C.
class run_display {
 public:
  explicit run_display(const preprocess::task_list& found) : tally_(found) {}

  void on_progress(const io::progress& now) {
    if (pending_stop() != 0) throw cancelled_error("stopped");
    if (now.done_bytes <= shown_bytes_) return;
    shown_bytes_ = now.done_bytes;
    bar_(now);
  }

  void on_outcome(const preprocess::outcome& done) {
    bar_.clear();
    std::cout << tally_.add(done) << '\n' << std::flush;
    const std::string name = done.task.input.string() + ": ";
    for (const message& warning : done.warnings) warn(detail::compose(name, warning));
    if (done.status != preprocess::status::failed) return;
    const bool is_named = done.reason.text.starts_with(done.task.input.string());
    report_error(detail::compose(is_named ? "" : name, done.reason));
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
    flag_group labels{
        "Labels",
        {{"--labels", "PATTERN",
          "Boxes to write with the windows, as in '{folder}/{stem}_bbox.npy'",
          [this](auto text) { job.labels_pattern = text; }},
         {"--box-filter", "NAME", "Keep only the boxes that rvt-gen1 or rvt-gen4 does",
          [this](auto text) { job.box_filter = detail::named<io::box_filter>(text); }},
         {"--step", "DURATION", "How far apart windows end [the preset's, else at each label]",
          [this](auto text) { job.step_us = parse_time_us(text); }}}};
    return {std::move(own),
            tensor.flags(),
            windows.flags_with_pattern(job.times_pattern),
            std::move(labels),
            filters.flags(),
            input.option_flags(),
            filters.awkward_input_flags("Awkward input"),
            backend.output_limit_flags(),
            backend.flags()};
  }

  void complete_job() {
    tensor.apply_to(job);
    job.reading = input.options;
    job.filters = filters.chosen;
    job.max_output_bytes = backend.max_output_bytes;
    job.mask_path = filters.mask_path;
    const auto shared = detail::shared_in(job.tensor.options);
    shared.rules = filters.rules;
    if (filters.has_transform()) {
      if (!job.reading.sensor) {
        throw argument_error(
            "one crop, scaling or flip serves all recordings, so it needs --sensor");
      }
      shared.transform = filters.transform_for(*job.reading.sensor);
    }
    windows.default_to(shared.windows.duration_us);
    if (is_rvt(job.preset) || !job.labels_pattern.empty()) windows.make_each_a_tensor();
    windows.apply_to(job.tensor.options);
  }

  void run() {
    complete_job();
    const auto found = preprocess::find_tasks(job);
    if (!scheduler.empty()) continue_on_cluster(scheduler, job, backend);

    std::optional<context> ctx;  // Opened only by the process that does the work.
    const auto open = [&]() -> context& { return ctx ? *ctx : ctx.emplace(backend.open()); };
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

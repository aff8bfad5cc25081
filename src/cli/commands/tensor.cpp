// The subcommand of every representation: from recordings, through the pipeline, to files.

#include "cli/flags/tensor.hpp"

#include <algorithm>
#include <iostream>

#include "base/tensor.hpp"
#include "base/wording.hpp"
#include "cli/commands/tensor_output.hpp"
#include "cli/flags/backend.hpp"
#include "cli/flags/filters.hpp"
#include "cli/flags/input.hpp"
#include "cli/flags/output.hpp"
#include "cli/flags/recordings.hpp"
#include "cli/flags/windows.hpp"
#include "cli/terminal.hpp"
#include "pipeline/checks.hpp"

namespace densefold::cli {
namespace {

/// One recording, with the options fitted to its sensor.
struct fitted_input {
  recording_input input;
  preprocess::owned_representation tensor;

  events::sensor_size sensor() const { return detail::shared_in(tensor.options).sensor; }
};

class make_tensors {
 public:
  explicit make_tensors(events::representation defaults) : what_(std::move(defaults)) {}

  std::vector<flag_group> flags() {
    flag_group files{
        "Options",
        {files_flag(input_, paths_, "Several make a batch"),
         {"-o,--output", "PATH", "The .npy or .h5 file to write, or - for standard output",
          [this](auto text) { output_ = parse_output(text, {".npy", ".h5", ".hdf5"}); }},
         {"--png", "PATH", "Draw a picture, with or without -o: ON in orange, OFF in blue",
          [this](auto text) { png_ = parse_output(text, {".png"}); }},
         {"--report", "", "Print as JSON what was done, with the edges of every window",
          [this](auto) { wants_report_ = true; }}}};
    const auto read_map = [this](auto path) { map_ = io::read_array(guarded_input(path)); };
    return {std::move(files),
            {"Tensor", tensor_flags(what_, read_map)},
            windows_.flags(),
            filters_.flags(),
            input_.option_flags(),
            filters_.awkward_input_flags("Awkward input"),
            backend_.output_limit_flags(),
            backend_.flags()};
  }

  void run() {
    if (output_.empty() && !png_) throw argument_error("--output is required, or else --png");
    detail::shared_in(what_).rules = filters_.rules;
    windows_.apply_to(what_);
    progress_bar bar;  // Local, so that it is erased before an error is printed.
    bar_ = &bar;
    context ctx = backend_.open();
    detail::check_options(ctx, what_, filters_.chosen, input_.options.sensor);
    check_outputs();

    const std::string told = paths_.size() == 1 ? run_one(ctx) : run_batch(ctx);
    if (writes_to_standard_output()) return;
    const std::filesystem::path& written = output_.empty() && png_ ? *png_ : output_;
    std::cout << (wants_report_ ? "" : detail::printable(written.string()) + ": ") << told << '\n';
  }

 private:
  bool writes_to_standard_output() const {
    return is_standard_output(output_) || (png_ && is_standard_output(*png_));
  }

  void check_outputs() const {
    if (png_ && collide(output_, *png_)) {
      throw argument_error("-o and --png name the same file, " + png_->string());
    }
    if (png_ && paths_.size() > 1) throw argument_error("--png draws only one recording");
    if (wants_report_ && writes_to_standard_output()) {
      throw argument_error("--report needs standard output, which -o or --png already takes");
    }
    for (const std::filesystem::path& path : paths_) {
      if (!output_.empty()) check_output("-o", output_, path);
      if (png_) check_output("--png", *png_, path);
    }
  }

  fitted_input fit(const recording_input& input, io::reader& file) const {
    return {input, fitted_tensor(what_, input, file, filters_, map_)};
  }

  io::window_reader windows_of(context& ctx, const fitted_input& fitted, io::reader& file,
                               const io::event_filters& filters) {
    return {
        ctx, file, fitted.tensor.options, filters, {.on_progress = std::ref(*bar_), .seeks = true}};
  }

  /// Writes one recording's windows, and returns its summary or its report.
  std::string write(const fitted_input& fitted, io::window_reader& windows, tensor_output& output,
                    std::optional<std::uint64_t> max_bytes) {
    if (wants_report_) output.keep_edges();
    windows.write_to(output, max_bytes);
    const std::vector<interval> edges = output.end_recording();
    bar_->clear();
    fitted.input.warn_of(windows.warning_messages());
    const std::string name = fitted.input.path.string();
    if (windows.report().num_events == 0) {
      const io::event_filters& filters = filters_.chosen;
      warn(name + " holds no events" +
           (filters.denoise_us || filters.refractory_us ? " to keep" : ""));
    }
    warn_of_losses(windows, fitted.sensor(), paths_.size() > 1 ? name + ": " : "");
    return wants_report_ ? report_of(windows, edges) : summary_of(windows);
  }

  std::string run_one(context& ctx) {
    io::reader file = input_.open(backend_.options.threads);
    const fitted_input fitted = fit(input_, file);
    io::window_reader windows = windows_of(ctx, fitted, file, filters_.chosen);
    tensor_output output(output_, windows);
    if (png_) output.draw(*png_, fitted.tensor.options);
    std::optional<std::uint64_t> max_bytes = backend_.max_output_bytes;
    if (output_.empty() && !max_bytes) max_bytes = UINT64_MAX;  // The limit is for tensor files.
    std::string told = write(fitted, windows, output, max_bytes);
    output.commit();
    return told;
  }

  /// What a first pass over a batch finds.
  struct batch_plan {
    std::vector<fitted_input> inputs;
    extents window_shape;
    std::uint64_t most_windows = 0;
    std::uint64_t input_bytes = 0;
  };

  void add_to_batch(context& ctx, const recording_input& input, io::reader& file,
                    batch_plan& batch) {
    const fitted_input& fitted = batch.inputs.emplace_back(fit(input, file));
    io::event_filters counted = filters_.chosen;
    counted.hot_pixel_hz.reset();  // Dropping hot pixels moves no window.
    io::window_reader windows = windows_of(ctx, fitted, file, counted);
    if (batch.inputs.size() == 1) batch.window_shape = windows.stream().window_shape();
    if (windows.stream().window_shape() != batch.window_shape) {
      throw data_error("its sensor is " + to_string(fitted.sensor()) + ", but the first's is " +
                       to_string(batch.inputs[0].sensor()) + "; give --sensor or --crop");
    }
    batch.most_windows = std::max(batch.most_windows, windows.count_windows());
    batch.input_bytes += file.size_bytes().value_or(0);
    bar_->clear();
  }

  // The recordings are taken one at a time, and so only one recording's tensor is ever in memory.
  std::string run_batch(context& ctx) {
    batch_plan batch;
    for (const std::filesystem::path& path : paths_) {
      const recording_input input{path, input_.options};
      io::reader file = input.open(backend_.options.threads);
      if (!file.can_rewind()) {
        throw argument_error(path.string() + " is a pipe; a batch needs files");
      }
      blaming(path.string() + ": ", [&] { add_to_batch(ctx, input, file, batch); });
    }

    std::optional<tensor_output> output;
    std::string reports;
    std::uint64_t num_events = 0;
    dtype type{};
    for (const fitted_input& fitted : batch.inputs) {
      io::reader file = fitted.input.open(backend_.options.threads);
      const std::string name = fitted.input.path.string() + ": ";
      io::window_reader windows =
          blaming(name, [&] { return windows_of(ctx, fitted, file, filters_.chosen); });
      if (!output) {
        detail::output_limits(windows.stream(), UINT64_MAX, backend_.max_output_bytes,
                              batch.input_bytes)
            .check(paths_.size() * batch.most_windows, true);
        output.emplace(output_, windows, paths_.size(), batch.most_windows);
      }
      tensor_output& opened = *output;
      reports += reports.empty() ? "" : "\n";
      reports += blaming(name, [&] { return write(fitted, windows, opened, UINT64_MAX); });
      num_events += windows.report().num_events;
      type = windows.stream().dtype();
    }
    if (output) output->commit();
    if (wants_report_) return reports;
    const extents shape =
        detail::stacked(paths_.size(), detail::stacked(batch.most_windows, batch.window_shape));
    return detail::concat(densefold::to_string(type), " ", densefold::to_string(shape), " from ",
                          detail::counted(num_events, "event"), " in ", paths_.size(), " files");
  }

  events::representation what_;
  std::optional<io::array> map_;
  recording_input input_;
  std::vector<std::filesystem::path> paths_;
  window_flags windows_;
  filter_flags filters_;
  backend_choice backend_;
  std::filesystem::path output_;
  std::optional<std::filesystem::path> png_;
  bool wants_report_ = false;
  progress_bar* bar_ = nullptr;
};

}  // namespace

command tensor_command(const events::representation& defaults) {
  const detail::descriptor& kind = detail::descriptor_of(defaults);
  return make_command<make_tensors>(kind.command, kind.summary, kind.notes, defaults);
}

}  // namespace densefold::cli

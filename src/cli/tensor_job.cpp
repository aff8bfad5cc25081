#include "cli/tensor_job.hpp"

#include <algorithm>
#include <iostream>

#include "base/wording.hpp"
#include "cli/flag_names.hpp"
#include "cli/output_path.hpp"
#include "pipeline/limits.hpp"

namespace densefold::cli {

void tensor_job::run(events::representation what, const fitter& fit) const {
  common_.apply_to(what);
  std::visit([&](auto& options) { options.rules = filters_.rules; }, what);
  windows_.apply_to(what);
  context ctx = backend_.open();
  check_flags(ctx, what);

  const std::string told = paths_.size() == 1 ? run_one(ctx, what, fit) : run_batch(ctx, what, fit);
  if (writes_to_standard_output()) return;
  std::cout << (wants_report_ ? "" : detail::printable(npy_.string()) + ": ") << told << '\n';
}

bool tensor_job::writes_to_standard_output() const {
  return is_standard_output(npy_) || (png_ && is_standard_output(*png_));
}

void tensor_job::check_flags(const context& ctx, events::representation what) const {
  const events::sensor_size sensor = input_.options.sensor.value_or(events::sensor_size{1, 1});
  std::visit([&](auto& options) { options.sensor = sensor; }, what);
  try {
    events::open_stream(ctx, what).end_preview();
  } catch (const backend_error&) {
    throw;
  } catch (const error& wrong) {  // With no events yet, only the flags can be at fault.
    throw argument_error(in_flag_names(wrong.what()));
  }
  if (png_ && collide(npy_, *png_)) {
    throw argument_error("-o and --png name the same file, " + png_->string());
  }
  if (png_ && paths_.size() > 1) throw argument_error("--png draws only one recording");
  if (wants_report_ && writes_to_standard_output()) {
    throw argument_error("--report needs standard output, which -o or --png already takes");
  }
  for (const std::filesystem::path& path : paths_) {
    check_output("-o", npy_, path);
    if (png_) check_output("--png", *png_, path);
  }
}

recording_input tensor_job::input_at(const std::filesystem::path& path) const {
  recording_input input = input_;
  input.path = path;
  return input;
}

tensor_source tensor_job::source_for(context& ctx, const recording_input& input, io::reader& file,
                                     events::representation what, const fitter& fit) const {
  const events::sensor_size sensor = input.sensor_of(file, !filters_.needs_true_size());
  const events::transform steps = filters_.transform_for(ctx, file, sensor, common_.convention);
  std::visit(
      [&](auto& options) {
        options.sensor = sensor;
        options.transform = steps;
      },
      what);
  if (fit) fit(what, sensor);
  return {ctx,
          filters_,
          input,
          std::move(what),
          {.sensor = sensor, .convention = common_.convention},
          common_.end_us || windows_.are_listed()};
}

output_limits tensor_job::limits_for(std::uint64_t input_bytes) const {
  return {backend_.options.max_windows,
          detail::output_limit(backend_.max_output_bytes, input_bytes)};
}

tensor_report tensor_job::write(const tensor_source& source, io::reader& file,
                                events::stream stream, tensor_output& output) const {
  tensor_report done{.sensor = source.shared.sensor};
  if (wants_report_) done.windows.emplace();
  const auto limits = [this](const io::reader& read) {
    return limits_for(read.size_bytes().value_or(read.position_bytes()));
  };
  source.write(file, std::move(stream), limits, output, done);
  output.end_recording();

  const std::string name = source.input.path.string();
  if (done.call.num_events == 0) {
    warn(name + " holds no events" + (filters_.looks_at_other_events() ? " to keep" : ""));
  }
  done.warn_of_losses(paths_.size() > 1 ? name + ": " : "");
  return done;
}

std::string tensor_job::run_one(context& ctx, const events::representation& what,
                                const fitter& fit) const {
  io::reader file = input_.open(backend_.options.threads);
  return with_flag_names([&] {
    const tensor_source source = source_for(ctx, input_, file, what, fit);
    events::stream stream = source.open();
    tensor_output output(npy_, stream.window_shape(), stream.dtype());
    if (png_) output.draw(tensor_picture(*png_, source.what, stream.window_shape()));
    const tensor_report done = write(source, file, std::move(stream), output);
    output.commit();
    return wants_report_ ? done.to_json() : done.summary();
  });
}

// The recordings are taken one at a time, and so only one's tensor is ever in memory.
std::string tensor_job::run_batch(context& ctx, const events::representation& what,
                                  const fitter& fit) const {
  std::vector<tensor_source> sources;
  std::optional<events::stream> first;
  batch_size size{.num_recordings = paths_.size()};
  std::uint64_t input_bytes = 0;
  for (const std::filesystem::path& path : paths_) {
    const recording_input input = input_at(path);
    io::reader file = input.open(backend_.options.threads);
    if (!file.can_rewind()) throw argument_error(path.string() + " is a pipe; a batch needs files");
    input_bytes += file.size_bytes().value_or(0);
    const auto plan = [&] {
      const tensor_source& source = sources.emplace_back(source_for(ctx, input, file, what, fit));
      if (!first) first = source.open();
      if (source.open().window_shape() != first->window_shape()) {
        throw data_error("its sensor is " + to_string(source.shared.sensor) +
                         ", but the first's is " + to_string(sources[0].shared.sensor) +
                         "; give --sensor or --crop");
      }
      size.most_windows = std::max(size.most_windows, source.count_windows());
    };
    with_flag_names(plan, path.string() + ": ");
  }

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): there are several paths
  const events::stream& like = *first;
  tensor_output output(npy_, like.window_shape(), like.dtype(), size, limits_for(input_bytes));
  std::string reports;
  std::uint64_t num_events = 0;
  for (const tensor_source& source : sources) {
    io::reader file = source.input.open(backend_.options.threads);
    const tensor_report done =
        with_flag_names([&] { return write(source, file, source.open(), output); },
                        source.input.path.string() + ": ");
    if (wants_report_) reports += (reports.empty() ? "" : "\n") + done.to_json();
    num_events += done.call.num_events;
  }
  output.commit();
  if (wants_report_) return reports;
  return detail::concat(densefold::to_string(like.dtype()), " ",
                        densefold::to_string(size.shape_with(like.window_shape())), " from ",
                        detail::counted(num_events, "event"), " in ", paths_.size(), " files");
}

}  // namespace densefold::cli

#include "cli/tensor_job.hpp"

#include <iostream>

#include "cli/flag_names.hpp"
#include "cli/output_path.hpp"
#include "cli/tensor_report.hpp"
#include "core/fail.hpp"
#include "densefold/io/write.hpp"
#include "io/wording.hpp"

namespace densefold::cli {
namespace {

using detail::concat;
using detail::counted;

void sort_with_warning(events::table& events) {
  const std::uint64_t inversions = count_inversions(events);
  if (inversions == 0) return;
  events::sort_by_time(events);
  warn(concat("sorted the events, whose time stepped back ", counted(inversions, "time")));
}

}  // namespace

void tensor_job::run(const check_call& check, const compute_call& compute) const {
  // The events are freed and the backend's threads gone before anything is written: a writer can
  // hold back Ctrl-C only for its own thread.
  const outcome result = read_and_compute(check, compute);
  io::write_npy(npy_, result.values);
  if (png_) io::write_png(*png_, result.values);
  if (!writes_to_standard_output()) std::cout << result.text << '\n';
}

bool tensor_job::writes_to_standard_output() const {
  return is_standard_output(npy_) || (png_ && is_standard_output(*png_));
}

void tensor_job::check_outputs() const {
  if (png_ && collide(npy_, *png_)) {
    throw argument_error("-o and --png name the same file, " + png_->string());
  }
  if (wants_report_ && writes_to_standard_output()) {
    throw argument_error("--report needs standard output, which -o or --png already takes");
  }
  check_output("-o", npy_, input_.path);
  if (png_) check_output("--png", *png_, input_.path);
}

tensor_job::outcome tensor_job::read_and_compute(const check_call& check,
                                                 const compute_call& compute) const {
  context ctx = backend_.open();
  try {
    check(ctx, input_.sensor.value_or(events::sensor_size{1, 1}));
  } catch (const error& wrong) {  // With no events yet, only the flags can be at fault.
    throw argument_error(in_flag_names(wrong.what()));
  }
  check_outputs();

  io::recording recording = input_.read();
  if (sorts_) sort_with_warning(recording.events);
  const events::sensor_size sensor = input_.sensor_for(ctx, recording);
  outcome result{with_flag_names([&] { return compute(ctx, sensor, recording.events); }), {}};

  const tensor_report done{ctx.last_report(), recording.events, sensor, result.values};
  done.warn_of_losses();
  result.text = wants_report_ ? done.to_json() : npy_.string() + ": " + done.summary();
  return result;
}

}  // namespace densefold::cli

// Preprocessing. Python holds jobs, tasks and outcomes as bytes, which it can send to a worker.
// Paths and messages are bytes too, since a file's name need not be UTF-8.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "engine.hpp"
#include "io/boxes/box_filter.hpp"
#include "pipeline/preprocess/job.hpp"

namespace densefold::python {
namespace {

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes as_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

std::string preset_options(std::string_view preset, std::optional<std::string_view> name) {
  std::optional<events::representation> chosen;
  if (name) chosen = detail::find_representation(*name);
  return preprocess::describe_options(
      preprocess::preset_tensor(preprocess::parse_preset(preset), chosen));
}

nb::bytes pack_job(const std::vector<nb::bytes>& inputs, const nb::bytes& match,
                   const nb::bytes& output, std::string_view preset, const recipe& tensor,
                   const io::open_options& reading, const io::event_filters& filters,
                   const nb::bytes& times_pattern, const nb::bytes& map_pattern,
                   std::string_view format, bool overwrite, bool dry_run,
                   std::optional<std::uint64_t> max_output_bytes, std::int64_t stall_timeout_us,
                   const nb::bytes& labels_pattern, std::optional<std::string_view> box_filter,
                   std::optional<std::int64_t> step_us) {
  preprocess::job whole{.match = std::string(view_of(match)),
                        .output = view_of(output),
                        .preset = preprocess::parse_preset(preset),
                        .tensor = {tensor.options},
                        .reading = reading,
                        .filters = filters,
                        .times_pattern = std::string(view_of(times_pattern)),
                        .map_pattern = std::string(view_of(map_pattern)),
                        .labels_pattern = std::string(view_of(labels_pattern)),
                        .step_us = step_us,
                        .container = preprocess::parse_container(format),
                        .overwrites = overwrite,
                        .is_dry_run = dry_run,
                        .max_output_bytes = max_output_bytes,
                        .stall_timeout = std::chrono::microseconds(stall_timeout_us)};
  if (box_filter) whole.box_filter = detail::named<io::box_filter>(*box_filter);
  for (const nb::bytes& input : inputs) whole.inputs.emplace_back(view_of(input));
  return as_bytes(preprocess::pack(whole));
}

std::pair<std::vector<nb::bytes>, preprocess::tally> find_packed_tasks(const nb::bytes& job) {
  const preprocess::job whole = preprocess::unpack_job(view_of(job));
  preprocess::task_list found;
  {
    const gil_released released;
    found = preprocess::find_tasks(whole);
  }
  std::vector<nb::bytes> packed;
  packed.reserve(found.tasks.size());
  for (const preprocess::task& part : found.tasks)
    packed.push_back(as_bytes(preprocess::pack(part)));
  return {packed, preprocess::tally(found)};
}

void run_packed_tasks(engine& owner, const nb::bytes& job, const std::vector<nb::bytes>& packed,
                      const nb::callable& on_outcome) {
  const preprocess::job whole = preprocess::unpack_job(view_of(job));
  std::vector<preprocess::task> tasks;
  tasks.reserve(packed.size());
  for (const nb::bytes& part : packed) tasks.push_back(preprocess::unpack_task(view_of(part)));
  const interruptible released;
  // Neither a GPU nor a connection to a server can be used after a fork.
  const preprocess::backend_source backend{[&]() -> context& { return owner.ctx; },
                                           !owner.may_use_gpu && !owner.always_waits};
  preprocess::run(backend, whole, tasks,
                  {[&](const io::progress&) { detail::throw_if_cancelled(); },
                   [&](const preprocess::outcome& done) {
                     with_gil([&] { on_outcome(as_bytes(preprocess::pack(done))); });
                   }});
}

nb::bytes fail_packed_task(const nb::bytes& task, const nb::bytes& reason) {
  return as_bytes(preprocess::pack(preprocess::outcome{preprocess::unpack_task(view_of(task)),
                                                       preprocess::status::failed,
                                                       std::string(view_of(reason))}));
}

nb::tuple add_to_tally(preprocess::tally& self, const nb::bytes& packed) {
  const preprocess::outcome done = preprocess::unpack_outcome(view_of(packed));
  nb::list warnings;
  for (const message& warning : done.warnings) warnings.append(as_bytes(warning.text));
  return nb::make_tuple(as_bytes(self.add(done)), as_bytes(done.task.input.native()),
                        name_of(done.status), as_bytes(done.output.native()), done.shape,
                        done.output_bytes, as_bytes(done.reason.text), warnings);
}

std::pair<std::vector<std::size_t>, nb::bytes> filter_saved_boxes(
    const nb::bytes& file, std::string_view preset,
    std::optional<std::pair<std::int32_t, std::int32_t>> sensor, bool training) {
  io::box_filter_options options{.training = training};
  if (sensor) options.sensor = {sensor->first, sensor->second};
  auto [rows, boxes] =
      preprocess::filter_npy(view_of(file), detail::named<io::box_filter>(preset), options);
  return {std::move(rows), as_bytes(boxes)};
}

}  // namespace

void bind_preprocess(nb::module_& module) {
  using namespace nb::literals;
  module.def("preset_options", &preset_options, "preset"_a, "representation"_a, "As JSON.");
  module.def("pack_job", &pack_job, "inputs"_a, "match"_a, "output"_a, "preset"_a, "recipe"_a,
             "reading"_a, "filters"_a, "times_pattern"_a, "map_pattern"_a, "format"_a,
             "overwrite"_a, "dry_run"_a, "max_output_bytes"_a.none(), "stall_timeout_us"_a,
             "labels_pattern"_a, "box_filter"_a.none(), "step_us"_a.none());
  module.def("looks_like_recording", &preprocess::looks_like_recording, "path"_a, "reading"_a);
  module.def("find_tasks", &find_packed_tasks, "job"_a, "Largest first, and a tally for them.");
  module.def("run_tasks", &run_packed_tasks, "engine"_a, "job"_a, "tasks"_a, "on_outcome"_a);
  module.def("fail_task", &fail_packed_task, "task"_a, "reason"_a, "Returns its outcome.");
  module.def("filter_boxes", &filter_saved_boxes, "file"_a, "preset"_a, "sensor"_a.none(),
             "training"_a, "From a .npy file: the rows that pass, and their boxes as another.");
  nb::class_<preprocess::tally>(module, "JobTally")
      .def("add", &add_to_tally, "outcome"_a, "A line of progress, and the fields of an Outcome.")
      .def("summary", &preprocess::tally::summary, "seconds"_a);
}

}  // namespace densefold::python

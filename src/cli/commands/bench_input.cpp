#include "cli/commands/bench_input.hpp"

#include <algorithm>
#include <memory>

#include "base/wording.hpp"
#include "cli/bench/workloads/folds.hpp"
#include "cli/commands/fold_case.hpp"
#include "densefold/io/read.hpp"
#include "pipeline/checks.hpp"
#include "pipeline/replay/json_lines.hpp"
#include "scene/workloads.hpp"

namespace densefold::cli::bench {
namespace {

void copy_found(const fold_case& from, bitmap::mutable_view to) {
  std::ranges::copy(std::as_bytes(std::span(from.found_bytes)), to.data());
}

problem fold_of_cases(const std::vector<fold_case>& cases) {
  const bitmap::shape& first = cases[0].request;
  if (cases.size() == 1) {
    bitmap::bits found(num_bits(first));
    copy_found(cases[0], found);
    return single_fold(std::move(found), first);
  }
  std::vector<std::uint64_t> lengths;
  std::uint64_t num_chunks = 0;
  for (const fold_case& each : cases) num_chunks += lengths.emplace_back(each.request.num_chunks);
  const bitmap::request_batch requests(lengths, first.num_ranks, first.windows, first.layout);
  bitmap::bits found(requests.num_bits());
  for (std::size_t i = 0; i < cases.size(); ++i) copy_found(cases[i], requests.request(found, i));
  return batch_fold(std::move(found), requests, num_chunks);
}

/// What any call would drop or repair, as found by making one frame.
std::vector<message> repairs_of(const events::table& stream, events::sensor_size sensor) {
  context cpu = context::open("cpu", {.threads = 1});
  compute(cpu, stream, events::frame_options{.sensor = sensor, .bins = 1, .dtype = dtype::int32});
  return detail::describe_repairs(cpu.last_report().events, sensor);
}

}  // namespace

recorded_events read_recording(const recording_input& input) {
  io::reader file = input.open();
  const events::sensor_size sensor = input.sensor_of(file, true);
  const auto recording = std::make_shared<const io::recording>(io::read(file));
  input.warn_of(recording->warnings);
  const std::string path = input.path.string();
  if (recording->events.size() == 0) throw data_error(path + " holds no events");

  const auto has_warned = std::make_shared<bool>();
  const auto make = [=](std::uint64_t count) {
    auto stream =
        std::make_shared<const events::table>(scene::repeated(recording->events, count, sensor));
    try {
      const std::vector<message> repairs = repairs_of(*stream, sensor);
      if (!*has_warned) std::ranges::for_each(repairs, warn);
      *has_warned |= !repairs.empty();
    } catch (const data_error& fault) {
      // Replace the library's advice, which names options that this command lacks.
      const std::string_view said = fault.what();
      detail::fail<data_error>(path, ": ", said.substr(0, said.find(';')),
                               "; densefold convert can sort or cut the recording");
    }
    return stream;
  };
  return {{sensor, make}, recording->events.size()};
}

workload read_fold_cases(const std::string& path) {
  std::vector<fold_case> cases;
  detail::for_each_json_line(path, [&](const nlohmann::json& object) {
    const bitmap::shape& next = cases.emplace_back(parse_fold_case(object)).request;
    const bitmap::shape& first = cases[0].request;
    if (next.layout != first.layout || next.num_ranks != first.num_ranks ||
        next.windows != first.windows) {
      throw data_error(
          "the cases are timed as one batch, so layout, num_ranks and windows must be as in the "
          "first");
    }
  });
  if (cases.empty()) throw data_error(detail::name_of_lines(path) + " holds no cases");
  return {.name = "fold",
          .description =
              detail::counted(cases.size(), "request") + " for " + describe_model(cases[0].request),
          .unit = "chunk",
          .sizes = {},
          .at_size = [cases](std::uint64_t) { return fold_of_cases(cases); }};
}

}  // namespace densefold::cli::bench

#include "cli/bench/operations.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "base/wording.hpp"
#include "cli/commands/fold_case.hpp"
#include "cli/json_lines.hpp"
#include "densefold/bitmap/batch.hpp"
#include "densefold/bitmap/fold.hpp"
#include "densefold/io/read.hpp"
#include "pipeline/checks.hpp"
#include "scene/workloads.hpp"

namespace densefold::cli::bench {
namespace {

using detail::concat;
using detail::counted;

/// Fills in what the reference backend gives.
workload with_expected(workload work, context& reference) {
  const trial answer = work.place(reference, memory_kind::host);
  answer.call();
  for (const mutable_bytes_view& output : answer.outputs) {
    const auto* first = static_cast<const std::byte*>(output.data);
    work.expected.emplace_back(first, first + output.size);
  }
  return work;
}

workload with_expected(workload work) {
  context reference = context::open("reference");
  return with_expected(std::move(work), reference);
}

/// The bitmaps of a fold, and its hit or those of a batch.
struct fold_buffers {
  bitmap::bits found;
  bitmap::bits retained;
  storage hits;

  std::span<std::uint64_t> hit_span() {
    return {static_cast<std::uint64_t*>(hits.data()), hits.size_bytes() / sizeof(std::uint64_t)};
  }
};

/// `fold` is given the context and the buffers.
template <class Fold>
workload fold_workload(bitmap::bits found, std::uint64_t num_chunks, std::size_t num_requests,
                       const Fold& fold) {
  const auto on_host = std::make_shared<const bitmap::bits>(std::move(found));
  const auto place = [=](context& ctx, memory_kind memory) {
    // A single request returns its hit.
    const memory_kind hits_memory = num_requests == 1 ? memory_kind::host : memory;
    const auto held = std::make_shared<fold_buffers>(fold_buffers{
        copy_to(ctx, *on_host, memory), bitmap::bits::uninitialized(ctx, on_host->size(), memory),
        ctx.allocate(num_requests * sizeof(std::uint64_t), hits_memory)});
    return trial{[=, &ctx] { fold(ctx, *held); }, {held->retained.bytes(), held->hits.bytes()}};
  };
  return with_expected({.size = num_chunks, .input_bytes = on_host->size_bytes(), .place = place});
}

workload single_fold(bitmap::bits found, const bitmap::shape& request) {
  return fold_workload(std::move(found), request.num_chunks, 1,
                       [request](context& ctx, fold_buffers& in) {
                         in.hit_span()[0] = fold_unfold_into(ctx, in.found, request, in.retained);
                       });
}

void copy_found(const fold_case& from, bitmap::mutable_view to) {
  std::ranges::copy(std::as_bytes(std::span(from.found_bytes)), to.data());
}

workload fold_of_cases(const std::vector<fold_case>& cases) {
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
  return fold_workload(
      std::move(found), num_chunks, cases.size(), [requests](context& ctx, fold_buffers& in) {
        fold_unfold_into(ctx, in.found, requests, in.retained, in.hit_span(), in.hits.memory());
      });
}

std::string describe_folds(std::size_t count, const bitmap::shape& request) {
  return concat(counted(count, "request"), " for ", counted(request.windows.size(), "group"),
                " and ", counted(request.num_ranks, "rank"));
}

subject folds_from_file(const std::string& path) {
  std::vector<fold_case> cases;
  for_each_json_line(path, [&](const nlohmann::json& object) {
    const bitmap::shape& next = cases.emplace_back(parse_fold_case(object)).request;
    const bitmap::shape& first = cases[0].request;
    if (next.layout != first.layout || next.num_ranks != first.num_ranks ||
        next.windows != first.windows) {
      throw data_error(
          "the cases are timed as one batch, so layout, num_ranks and windows must be as in the "
          "first");
    }
  });
  if (cases.empty()) throw data_error(name_of_lines(path) + " holds no cases");
  return {.description = describe_folds(cases.size(), cases[0].request),
          .origin = path,
          .unit = "chunk",
          .at_size = [cases](std::uint64_t) { return fold_of_cases(cases); }};
}

subject generated_folds() {
  const bitmap::shape model{.num_ranks = 8, .windows = scene::standard_windows};
  return {.description = describe_folds(1, model),
          .origin = {},
          .unit = "chunk",
          .default_size = 4096,
          .smallest_size = 10,
          .largest_size = 1'000'000,
          .at_size = [model](std::uint64_t num_chunks) {
            bitmap::shape request = model;
            request.num_chunks = num_chunks;
            bitmap::bits found(num_bits(request));
            found.set_range(0, found.size());
            return single_fold(std::move(found), request);
          }};
}

struct tensor_kind {
  std::string_view description;
  events::representation (*options_for)(events::sensor_size sensor, std::int64_t span_us);
  float tolerance = 0;
};

workload tensor_workload(const tensor_kind& kind, events::sensor_size sensor, events::table events,
                         context& reference) {
  constexpr std::uint64_t event_bytes = 13;
  const auto on_host = std::make_shared<const events::table>(std::move(events));
  const events::representation what =
      kind.options_for(sensor, on_host->t.back() - on_host->t.front());
  const extents shape = shape_of(reference, *on_host, what);
  const dtype type =
      std::holds_alternative<events::frame_options>(what) ? dtype::int16 : dtype::float32;
  const auto place = [=](context& ctx, memory_kind memory) {
    const auto input = std::make_shared<events::stored>(copy_to(ctx, *on_host, memory));
    // The noop backend finds no span, and so expects other windows.
    const auto output = std::make_shared<tensor>(
        ctx, !ctx.capabilities().computes ? shape_of(ctx, *input, what) : shape, type, memory);
    return trial{[=, &ctx] { compute_into(ctx, *input, what, *output); }, {output->bytes()}};
  };
  return with_expected({on_host->size(), on_host->size() * event_bytes, place, kind.tolerance},
                       reference);
}

subject generated_tensors(const tensor_kind& kind, events::sensor_size sensor) {
  return {.description = concat(kind.description, " at ", to_string(sensor)),
          .origin = {},
          .unit = "event",
          .default_size = scene::standard_count,
          .smallest_size = 100,
          .largest_size = scene::standard_count,
          .at_size = [=](std::uint64_t count) {
            context reference = context::open("reference");
            return tensor_workload(kind, sensor, scene::standard_scene(count, sensor), reference);
          }};
}

subject tensors_from_file(const tensor_kind& kind, const recording_input& input) {
  io::reader file = input.open();
  const events::sensor_size sensor = input.sensor_of(file, true);
  const auto recording = std::make_shared<const io::recording>(io::read(file));
  input.warn_of(recording->warnings);
  const std::uint64_t count = recording->events.size();
  if (count == 0) throw data_error(input.path.string() + " holds no events");

  subject tensors = generated_tensors(kind, sensor);
  tensors.origin = input.path.string();
  tensors.default_size = count;
  tensors.largest_size = std::max(tensors.largest_size, count);
  tensors.at_size = [=, path = tensors.origin, has_warned = false](std::uint64_t size) mutable {
    try {
      context reference = context::open("reference");
      workload work = tensor_workload(kind, sensor,
                                      scene::repeated(recording->events, size, sensor), reference);
      const event_tally& repairs = reference.last_report().events;
      if (!std::exchange(has_warned, true))
        std::ranges::for_each(detail::describe_repairs(repairs, sensor), warn);
      return work;
    } catch (const data_error& fault) {
      // Replace the library's advice, which names options that this command lacks.
      const std::string_view message = fault.what();
      throw data_error(concat(path, ": ", message.substr(0, message.find(';')),
                              "; densefold convert can sort or cut the recording"));
    }
  };
  return tensors;
}

subject tensors_of(const tensor_kind& kind, const recording_input& input) {
  if (!input.path.empty()) return tensors_from_file(kind, input);
  return generated_tensors(kind, input.options.sensor.value_or(scene::standard_sensor));
}

}  // namespace

subject subject_of(operation op, const recording_input& input) {
  switch (op) {
    case operation::fold:
      return input.path.empty() ? generated_folds() : folds_from_file(input.path);
    case operation::voxel: return tensors_of({"5 bins", scene::standard_voxel}, input);
    case operation::frames: return tensors_of({"10 bins", scene::standard_frames}, input);
    case operation::surface:
      return tensors_of({"20 windows", scene::standard_surface, scene::surface_tolerance}, input);
    default:
      return {.description = "the highest set bit of a byte",
              .origin = {},
              .unit = "call",
              .at_size = [](std::uint64_t) { return noop_workload(); }};
  }
}

workload noop_workload() {
  const auto place = [](context& ctx, memory_kind memory) {
    const auto byte =
        std::make_shared<bitmap::bits>(copy_to(ctx, bitmap::bits::from_string("10100100"), memory));
    const auto highest = std::make_shared<std::int64_t>();
    return trial{[=, &ctx] { *highest = highest_set_bit(ctx, *byte); },
                 {{highest.get(), sizeof *highest}}};
  };
  return with_expected({.input_bytes = 1, .place = place});
}

}  // namespace densefold::cli::bench

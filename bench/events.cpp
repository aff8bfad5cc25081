// A voxel grid of 5 bins, frames in 10 bins, and 20 time surfaces, from each stream. The other
// tensors and the filters, from the street or else the scene, and from a small sample.
// Batches of that sample.

#include "densefold/events.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "event_streams.hpp"
#include "memory_floor.hpp"
#include "workload.hpp"

namespace densefold::bench {
namespace {

using namespace events;

/// As tonic's data sets give them.
struct [[gnu::packed]] tonic_record {
  std::int16_t x, y;
  std::int64_t t;
  bool p;
};

struct source {
  std::string name;
  table (*make)();
  sensor_size sensor = large_sensor;
  std::uint64_t count = large_count;
  bool as_records = false;
};

/// The last stream made is kept, since the workloads that share one come together.
const table& stream_of(const source& from) {
  static std::pair<table (*)(), table> kept;
  if (kept.first != from.make) kept = {from.make, from.make()};
  return kept.second;
}

stored lay_out(context& ctx, const source& from, memory_kind memory) {
  const table& stream = stream_of(from);
  if (!from.as_records) return copy_to(ctx, stream, memory);
  std::vector<tonic_record> records(stream.size());
  for (std::size_t i = 0; i < records.size(); ++i) {
    records[i] = {static_cast<std::int16_t>(stream.x[i]), static_cast<std::int16_t>(stream.y[i]),
                  stream.t[i], stream.p[i] > 0};
  }
  return copy_to(ctx, from_records(records), memory);
}

std::vector<bytes_view> bytes_of(const view& input, bool as_records) {
  const auto bytes = [&](const column& first) {
    return bytes_view{first.data, input.size * first.stride_bytes, input.memory};
  };
  if (as_records) return {bytes(input.x)};
  return {bytes(input.t), bytes(input.x), bytes(input.y), bytes(input.p)};
}

workload workload_on(const source& from, const std::string& name) {
  return {.name = "events/" + from.name + "/" + name,
          .num_items = from.count,
          .unit = "events",
          .prepare = {},
          .rounds = 8};
}

/// Options for a stream, whose span is known only once it is made.
using options_maker = std::function<representation(sensor_size sensor, std::int64_t span_us)>;

/// For options that need only the sensor.
options_maker fixed(const representation& what) {
  return [what](sensor_size sensor, std::int64_t) {
    representation sized = what;
    std::visit([&](auto& options) { options.sensor = sensor; }, sized);
    return sized;
  };
}

workload tensor_workload(const source& from, const std::string& name,
                         const options_maker& options_for, float tolerance = 0) {
  workload work = workload_on(from, name);
  work.prepare = [=](context& ctx, memory_kind memory) {
    const table& stream = stream_of(from);
    const representation what = options_for(from.sensor, stream.t.back() - stream.t.front());
    const auto input = std::make_shared<stored>(lay_out(ctx, from, memory));
    const auto output = std::make_shared<tensor>(compute(ctx, *input, what));
    return trial{.call = repeat([=, &ctx] { compute_into(ctx, *input, what, *output); }),
                 .floor = memory_floor(ctx, bytes_of(*input, from.as_records), output->bytes()),
                 .result = [=, &ctx] { return fetch(ctx, output->bytes()); }};
  };  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): a std::function owns it
  work.tolerance = tolerance;
  return work;
}

/// The samples are copies of the stream, end to end in one array, so that no cache holds them.
workload batch_workload(const source& from, const std::string& name,
                        const options_maker& options_for) {
  constexpr std::uint64_t num_samples = 4096;
  workload work = workload_on(from, "batch_of_4096/" + name);
  work.num_items *= num_samples;
  work.prepare = [=](context& ctx, memory_kind memory) {
    const table& sample = stream_of(from);
    const representation what = options_for(from.sensor, sample.t.back() - sample.t.front());
    table all;
    for (std::uint64_t i = 0; i < num_samples * sample.size(); ++i) {
      const std::uint64_t own = i % sample.size();
      all.push_back(sample.t[own], sample.x[own], sample.y[own], sample.p[own]);
    }
    const auto input = std::make_shared<stored>(copy_to(ctx, all, memory));
    std::vector<view> samples(num_samples);
    for (std::uint64_t i = 0; i < num_samples; ++i) {
      samples[i] = subrange(*input, i * sample.size(), (i + 1) * sample.size());
    }
    const auto output = std::make_shared<tensor>(batch(ctx, samples, what));
    return trial{.call = repeat([samples, what, input, output, &ctx] {
                   batch_into(ctx, samples, what, *output);
                 }),
                 .floor = memory_floor(ctx, bytes_of(*input, false), output->bytes()),
                 .result = [=, &ctx] { return fetch(ctx, output->bytes()); }};
  };  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): a std::function owns it
  return work;
}

/// Room for the columns of a `table`, in one block.
struct column_room {
  static constexpr std::uint64_t event_bytes = 13;

  column_room(context& ctx, std::uint64_t size, memory_kind memory)
      : block(ctx.allocate(size * event_bytes, memory)) {
    auto* const first = static_cast<std::byte*>(block.data());
    columns = {{first, dtype::int64},
               {first + 8 * size, dtype::uint16},
               {first + 10 * size, dtype::uint16},
               {first + 12 * size, dtype::int8},
               size,
               memory};
  }

  std::vector<std::byte> fetch_first(context& ctx, std::uint64_t count) const {
    std::vector<std::byte> all;
    for (const mutable_column& each : {columns.t, columns.x, columns.y, columns.p}) {
      const auto own = fetch(ctx, {each.data, count * size_of(each.dtype), columns.memory});
      all.insert(all.end(), own.begin(), own.end());
    }
    return all;
  }

  storage block;
  mutable_view columns;
};

/// Its floor writes only as much as is kept.
workload filter_workload(const source& from, const std::string& name, filter_options options) {
  options.sensor = from.sensor;
  workload work = workload_on(from, name);
  work.prepare = [=](context& ctx, memory_kind memory) {
    const auto input = std::make_shared<stored>(lay_out(ctx, from, memory));
    const auto room = std::make_shared<column_room>(ctx, from.count, memory);
    const auto run = [=, &ctx] { return filter_into(ctx, *input, options, room->columns); };
    const mutable_bytes_view written{room->block.data(), run() * column_room::event_bytes, memory};
    return trial{.call = repeat(run),
                 .floor = memory_floor(ctx, bytes_of(*input, from.as_records), written),
                 .result = [=, &ctx] { return room->fetch_first(ctx, run()); }};
  };  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): a std::function owns it
  return work;
}

workload hot_pixel_workload(const source& from) {
  workload work = workload_on(from, "find_hot_pixels");
  work.prepare = [=](context& ctx, memory_kind memory) {
    const auto input = std::make_shared<stored>(lay_out(ctx, from, memory));
    const auto find = [=, &ctx] {
      return find_hot_pixels(ctx, *input, {.sensor = from.sensor, .max_rate_hz = 100});
    };
    return trial{.call = repeat(find),
                 .floor = memory_floor(ctx, bytes_of(*input, from.as_records), {.memory = memory}),
                 .result = [=, &ctx] {
                   const std::vector<pixel> hot = find();
                   return fetch(ctx, {hot.data(), hot.size() * sizeof(pixel)});
                 }};
  };  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): a std::function owns it
  return work;
}

/// A lens's barrel distortion, undone: up to a few percent at the corners.
std::span<const float> rectify_map_for(sensor_size sensor) {
  static std::map<std::int32_t, std::vector<float>> by_width;
  std::vector<float>& map = by_width[sensor.width];
  const float middle_x = static_cast<float>(sensor.width) / 2;
  const float middle_y = static_cast<float>(sensor.height) / 2;
  for (std::int32_t i = std::ssize(map) / 2; i < sensor.width * sensor.height; ++i) {
    const std::int32_t row = i / sensor.width;
    const float x = static_cast<float>(i % sensor.width) - middle_x;
    const float y = static_cast<float>(row) - middle_y;
    const float stretch = 1 + 0.03F * (x * x + y * y) / (middle_x * middle_x);
    map.insert(map.end(), {middle_x + stretch * x, middle_y + stretch * y});
  }
  return map;
}

std::vector<workload> basic_workloads(const source& from) {
  return {tensor_workload(from, "voxel", scene::standard_voxel),
          tensor_workload(from, "frames", scene::standard_frames),
          tensor_workload(from, "surface", scene::standard_surface, scene::surface_tolerance)};
}

std::vector<workload> further_workloads(const source& from) {
  using enum convention;
  const transform whole(from.sensor);
  const std::array<pixel, 2> hot{{{3, 5}, {20, 9}}};
  const transform augmented =
      whole.drop(hot)
          .center_crop({from.sensor.width * 3 / 4, from.sensor.height * 3 / 4})
          .flip_left_right();
  return {tensor_workload(from, "histogram", fixed(histogram_options{.bins = 10, .cutoff = 10})),
          tensor_workload(from, "histogram_rvt",
                          fixed(histogram_options{.bins = 10, .cutoff = 10, .convention = rvt})),
          tensor_workload(from, "density", fixed(density_options{.bins = 10, .cutoff = 32})),
          tensor_workload(from, "rvt_sequence",
                          fixed(histogram_options{.bins = 10,
                                                  .cutoff = 10,
                                                  .windows = {.duration_us = 50'000},
                                                  .transform = whole.halve(),
                                                  .convention = rvt})),
          tensor_workload(from, "e2vid",
                          fixed(voxel_options{.bins = 5, .normalize = true, .convention = e2vid})),
          tensor_workload(from, "dsec",
                          fixed(voxel_options{.bins = 15,
                                              .normalize = true,
                                              .rectify_map = rectify_map_for(from.sensor),
                                              .convention = dsec})),
          tensor_workload(from, "voxel_float16",
                          fixed(voxel_options{.bins = 5, .dtype = dtype::float16})),
          tensor_workload(from, "frames_transformed",
                          fixed(frame_options{.bins = 10, .transform = augmented})),
          tensor_workload(from, "tore", fixed(tore_options{.depth = 4, .bins = 5}), 1e-6F),
          tensor_workload(from, "bina_rep", fixed(bina_rep_options{.frames = 2})),
          tensor_workload(from, "hats", fixed(hats_options{}), 2e-7F),
          filter_workload(from, "denoise", {.denoise_us = 10'000}),
          filter_workload(from, "refractory", {.refractory_us = 1000}),
          filter_workload(from, "transform", {.transform = augmented}),
          filter_workload(from, "reverse_time", {.reverse_time = true}),
          hot_pixel_workload(from)};
}

}  // namespace

std::vector<workload> event_workloads() {
  std::vector<source> sources;
  if (has_street_recording()) {
    sources = {{"street", street_stream},
               {.name = "street_records", .make = street_stream, .as_records = true}};
  }
  sources.insert(sources.end(), {{"scene", scene_stream},
                                 {"noise", noise_stream},
                                 {"hot_pixel", hot_pixel_stream},
                                 {"small", small_stream, small_sensor, small_count}});
  std::vector<workload> all;
  for (const source& from : sources) {
    std::ranges::move(basic_workloads(from), std::back_inserter(all));
    if (&from != &sources.front() && &from != &sources.back()) continue;
    std::ranges::move(further_workloads(from), std::back_inserter(all));
  }
  all.push_back(batch_workload(sources.back(), "voxel", scene::standard_voxel));
  all.push_back(batch_workload(sources.back(), "frames", scene::standard_frames));
  return all;
}

}  // namespace densefold::bench

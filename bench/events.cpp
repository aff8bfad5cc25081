// A voxel grid of 5 bins, frames in 10 bins, and 20 time surfaces, from each stream.

#include "densefold/events.hpp"

#include <algorithm>
#include <cmath>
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

template <class Options>
workload representation(const source& from, const std::string& name,
                        Options (*options_for)(sensor_size, std::int64_t span_us),
                        tensor (*make)(context&, const view&, const Options&),
                        void (*make_into)(context&, const view&, const Options&,
                                          const tensor_view&)) {
  const auto prepare = [=](context& ctx, memory_kind memory) {
    const table& stream = stream_of(from);
    const Options options = options_for(from.sensor, stream.t.back() - stream.t.front());
    const auto input = std::make_shared<stored>(lay_out(ctx, from, memory));
    const auto output = std::make_shared<tensor>(make(ctx, *input, options));
    return trial{.call = repeat([=, &ctx] { make_into(ctx, *input, options, *output); }),
                 .floor = memory_floor(ctx, bytes_of(*input, from.as_records), output->bytes()),
                 .result = [=, &ctx] { return fetch(ctx, output->bytes()); }};
  };
  return {.name = "events/" + from.name + "/" + name,
          .num_items = from.count,
          .unit = "events",
          .prepare = prepare,
          .rounds = 8};
}

voxel_options five_bins(sensor_size sensor, std::int64_t) { return {.sensor = sensor, .bins = 5}; }

frame_options ten_bins(sensor_size sensor, std::int64_t) { return {.sensor = sensor, .bins = 10}; }

surface_options twenty_windows(sensor_size sensor, std::int64_t span_us) {
  const double window_us = std::floor(static_cast<double>(span_us) / 20);
  return {.sensor = sensor, .window_us = window_us, .tau_us = 2 * window_us, .keep_partial = false};
}

bool surfaces_agree(std::span<const std::byte> actual, std::span<const std::byte> expected) {
  const auto floats = [](std::span<const std::byte> bytes) {
    return std::span(reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float));
  };
  return std::ranges::equal(floats(actual), floats(expected),
                            [](float a, float b) { return std::abs(a - b) <= 2e-7F; });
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
    all.push_back(representation(from, "voxel", five_bins, voxel_grid, voxel_grid_into));
    all.push_back(representation(from, "frames", ten_bins, frames, frames_into));
    all.push_back(representation(from, "surface", twenty_windows, time_surface, time_surface_into));
    all.back().agrees = surfaces_agree;
  }
  return all;
}

}  // namespace densefold::bench

#include "cuda/large_calls.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "densefold/bitmap.hpp"
#include "events/streams.hpp"

namespace densefold::test {
namespace {

constexpr events::sensor_size large_sensor{16, 16};
constexpr std::uint64_t large_pixels = 256;
constexpr std::uint64_t column_bytes = 13;
constexpr std::uint64_t few_events_bytes = 1000 * column_bytes;

/// Four columns, one after another.
events::mutable_view columns_in(mutable_bytes_view bytes) {
  const std::uint64_t count = bytes.size / column_bytes;
  auto* const t = static_cast<std::int64_t*>(bytes.data);
  auto* const x = reinterpret_cast<std::uint16_t*>(t + count);
  return {{t, dtype::int64},
          {x, dtype::uint16},
          {x + count, dtype::uint16},
          {x + 2 * count, dtype::int8},
          count,
          bytes.memory};
}

events::view columns_in(bytes_view bytes) {
  const auto [t, x, y, p, count, memory] =
      columns_in(mutable_bytes_view{const_cast<void*>(bytes.data), bytes.size, bytes.memory});
  return {
      {t.data, t.dtype}, {x.data, x.dtype}, {y.data, y.dtype}, {p.data, p.dtype}, count, memory};
}

/// About one event every 10 us. With `jitter_us`, many step back.
byte_vector event_columns(std::uint64_t size_bytes, std::int64_t jitter_us = 0) {
  byte_vector bytes(size_bytes / column_bytes * column_bytes);
  const events::mutable_view room = columns_in(mutable_bytes_view{bytes.data(), bytes.size()});
  random_source random(1);
  for (std::uint64_t i = 0; i < room.size; ++i) {
    static_cast<std::int64_t*>(room.t.data)[i] =
        static_cast<std::int64_t>(10 * i) + random.between(0, 10 + jitter_us);
    static_cast<std::uint16_t*>(room.x.data)[i] = random.between(0, large_sensor.width - 1);
    static_cast<std::uint16_t*>(room.y.data)[i] = random.between(0, large_sensor.height - 1);
    static_cast<std::int8_t*>(room.p.data)[i] = static_cast<std::int8_t>(random.between(0, 1));
  }
  return bytes;
}

std::int64_t span_of(std::uint64_t size_bytes) {
  return static_cast<std::int64_t>(size_bytes / column_bytes * 10);
}

/// Every pixel moves by a fraction, and some leave the sensor.
std::vector<float> sheared_map(events::sensor_size sensor) {
  std::vector<float> places;
  for (std::int32_t i = 0; i < sensor.width * sensor.height; ++i) {
    const std::int32_t row = i / sensor.width;
    const auto x = static_cast<float>(i % sensor.width);
    const auto y = static_cast<float>(row);
    places.insert(places.end(), {x + y / 7 - 1, y + 0.3F});
  }
  return places;
}

public_call tensor_call(byte_vector input, const events::representation& what) {
  context cpu = context::open("cpu");
  const tensor made = compute(cpu, columns_in(bytes_view{input.data(), input.size()}), what);
  const auto run = [=, shape = made.shape(), type = made.dtype()](context& ctx, bytes_view in,
                                                                  mutable_bytes_view out) {
    compute_into(ctx, columns_in(in), what, {out.data, shape, type, out.memory});
  };
  public_call call("", std::move(input), made.bytes().size, run, "cpu");
  call.is_exact = !std::holds_alternative<events::surface_options>(what) &&
                  !std::holds_alternative<events::tore_options>(what) &&
                  !std::holds_alternative<events::hats_options>(what);
  return call;
}

void add_large_tensors(std::vector<large_call>& calls) {
  using namespace events;
  const auto add = [&](const char* name, auto what, std::int64_t jitter_us = 0) {
    what.sensor = large_sensor;
    // So that the events that wait for late ones fit a small emulated card.
    what.rules.max_backstep_us = 1000;
    calls.push_back(
        {name, [=](auto size) { return tensor_call(event_columns(size, jitter_us), what); }});
  };
  static const std::vector<float> map = sheared_map(large_sensor);
  const hats_options patches{.cell_size = 4, .patch_size = 3, .max_age_us = 500};
  add("voxel_grid", voxel_options{.bins = 5});
  add("jittered_voxel_grid", voxel_options{.bins = 5}, 50);
  add("frames", frame_options{.bins = 4, .dtype = dtype::int32});
  add("frames_by_count", frame_options{.count_bins = 4, .dtype = dtype::int32});
  add("time_surface", surface_options{.bins = 4, .tau_us = 5000});
  add("tore", tore_options{.depth = 2, .bins = 2});
  add("mixed_density", density_options{.bins = 4});
  add("stacked_histogram", histogram_options{.bins = 4});
  add("bina_rep", bina_rep_options{.frames = 2, .bits = 4});
  add("normalised", voxel_options{.bins = 5, .normalize = true});
  add("rectified", voxel_options{.bins = 5, .normalize = true, .rectify_map = map});
  add("hats", patches);
  add("jittered_hats", patches, 50);

  const auto add_windows = [&](const char* name, auto what, std::int64_t count) {
    what.sensor = large_sensor;
    const auto make = [=](std::uint64_t size) mutable {
      what.windows = {.duration_us = span_of(size) / count + 10};
      return tensor_call(event_columns(size), what);
    };
    calls.push_back({name, make, count == 1});
  };
  add_windows("windows", histogram_options{.bins = 2}, 40);
  add_windows("rectified_windows", voxel_options{.bins = 2, .rectify_map = map}, 40);
  add_windows("one_window_of_all_events", histogram_options{.bins = 2}, 1);

  static constexpr sensor_size wide{64, 16};
  static const std::vector<float> wide_map = sheared_map(wide);
  // `what` is given the number of float32 planes that the output should have.
  const auto add_output = [&](const char* name, const auto& what, bool spills = false) {
    const auto make = [=](std::uint64_t size) {
      const auto planes = static_cast<std::int32_t>(size / (1024 * sizeof(float)));
      return tensor_call(event_columns(few_events_bytes), what(planes));
    };
    calls.push_back({name, make, spills});
  };
  add_output("many_bins", [](auto n) { return voxel_options{.sensor = wide, .bins = n}; });
  add_output("many_normalised_bins",
             [](auto n) { return voxel_options{.sensor = wide, .bins = n, .normalize = true}; });
  add_output("many_rectified_bins", [](auto n) {
    return voxel_options{.sensor = wide, .bins = n, .rectify_map = wide_map};
  });
  add_output("many_stacked_bins",
             [](auto n) { return histogram_options{.sensor = wide, .bins = 2 * n}; });
  add_output("many_bina_rep_frames",
             [](auto n) { return bina_rep_options{.sensor = wide, .frames = n / 2, .bits = 4}; });
  add_output(
      "one_vast_plane", [](auto n) { return voxel_options{.sensor = {1024, n}, .bins = 1}; }, true);
}

void add_large_batches_and_streams(std::vector<large_call>& calls) {
  using namespace events;
  const frame_options counts{.sensor = large_sensor, .bins = 2, .dtype = dtype::int32};
  constexpr std::uint64_t frame_bytes = 2 * large_pixels * sizeof(std::int32_t);
  const auto add_batch = [&](const char* name, std::int64_t num_samples, bool time_first,
                             const augment& steps = {}) {
    const auto run = [=](context& ctx, bytes_view in, mutable_bytes_view out) {
      const events::view all = columns_in(in);
      std::vector<events::view> samples(num_samples);
      for (std::uint64_t i = 0; i < samples.size(); ++i) {
        samples[i] = subrange(all, all.size * i / num_samples, all.size * (i + 1) / num_samples);
      }
      const extents shape{time_first ? 2 : num_samples, time_first ? num_samples : 2, 2, 16, 16};
      batch_into(ctx, samples, counts, {out.data, shape, dtype::int32, out.memory}, nullptr,
                 {.time_first = time_first, .augment = steps});
    };
    calls.push_back({name, [=](auto size) {
                       return public_call("", event_columns(size), 2 * frame_bytes * num_samples,
                                          run, "cpu");
                     }});
  };
  add_batch("batch", 64, false);
  add_batch("batch_of_long_samples", 2, false);
  add_batch("batch_with_time_first", 4, true);
  const augment steps = augment().drop(0.3).jitter_time(20).noise(50).zoom(1);
  add_batch("augmented_batch", 64, false, steps);
  add_batch("augmented_batch_with_time_first", 64, true, steps);

  const auto run_stream = [](context& ctx, bytes_view in, mutable_bytes_view out) {
    const events::view all = columns_in(in);
    events::stream windows =
        stream_frames(ctx, {.sensor = large_sensor,
                            .count = static_cast<std::int64_t>(all.size / 8 + 1),
                            .dtype = dtype::int32,
                            .memory = memory_kind::host});
    const auto keep = [&](const window& made) {
      std::memcpy(static_cast<std::byte*>(out.data) + made.index * frame_bytes, made.values.data,
                  frame_bytes);
    };
    windows.push(subrange(all, 0, all.size / 3), keep);
    windows.push(subrange(all, all.size / 3, all.size), keep);
    windows.flush(keep);
  };
  calls.push_back({"stream", [=](auto size) {
                     return public_call("", event_columns(size), 8 * frame_bytes, run_stream,
                                        "cpu");
                   }});
}

void add_large_filters(std::vector<large_call>& calls) {
  using namespace events;
  const auto add = [&](const char* name, filter_options options, std::int64_t jitter_us = 0) {
    options.sensor = large_sensor;
    const auto run = [=](context& ctx, bytes_view in, mutable_bytes_view out) {
      const events::mutable_view room = columns_in(out);
      const std::uint64_t kept = filter_into(ctx, columns_in(in), options, room);
      for (const mutable_column& each : {room.t, room.x, room.y, room.p}) {
        const std::uint64_t width = size_of(each.dtype);
        std::memset(static_cast<std::byte*>(each.data) + kept * width, 0,
                    (room.size - kept) * width);
      }
    };
    calls.push_back({name, [=](auto size) {
                       byte_vector input = event_columns(size, jitter_us);
                       const std::size_t room_bytes = input.size();
                       return public_call("", std::move(input), room_bytes, run, "cpu");
                     }});
  };
  add("time_crop", {.start_us = 1000});
  add("denoising", {.denoise_us = 1000});
  add("jittered_denoising", {.denoise_us = 1000}, 50);
  add("reversed_refractory_period", {.refractory_us = 500, .reverse_time = true});

  const auto add_packing = [&](const char* name, std::int64_t planes) {
    const auto run = [=](context& ctx, bytes_view in, mutable_bytes_view out) {
      const auto plane_size = static_cast<std::int64_t>(in.size) / planes / 4;
      pack_frames_into(ctx, {in.data, {4 * planes, plane_size}, dtype::uint8, in.memory}, 4,
                       {out.data, {planes, plane_size}, dtype::float32, out.memory});
    };
    calls.push_back({name, [=](auto size) {
                       byte_vector counts(size);
                       random_source random(1);
                       for (std::byte& each : counts) {
                         each = static_cast<std::byte>(random.between(0, 1));
                       }
                       return public_call("", std::move(counts), size, run, "cpu");
                     }});
  };
  add_packing("packing_many_frames", 128);
  add_packing("packing_vast_frames", 2);
}

/// With a miss in about one byte of `rarity`.
byte_vector found_bits(std::uint64_t size_bytes, std::int64_t rarity) {
  byte_vector bits(size_bytes, std::byte{0xFF});
  random_source random(1);
  for (std::byte& each : bits) {
    if (random.one_in(rarity)) each ^= std::byte{1} << random.between(0, 7);
  }
  return bits;
}

void add_large_folds(std::vector<large_call>& calls) {
  using namespace bitmap;
  const auto bits_in = [](mutable_bytes_view bytes, std::uint64_t count) {
    return bitmap::mutable_view(bytes.data, count, bytes.memory);
  };
  // The longest window reaches over many stretches, and few lines start at a word's edge.
  const auto request_of = [](std::uint64_t size_bytes, layout order) {
    const std::uint64_t chunks = size_bytes * 8 / 6 / 8 * 8 - (order == layout::rows ? 8 : 3);
    return shape{chunks, 2, {static_cast<std::int64_t>(chunks / 7), 3, 1}, order};
  };
  const auto add = [&](const char* name, layout order, bool unfolds) {
    const auto make = [=](std::uint64_t size) {
      const shape request = request_of(size, order);
      const std::uint64_t num_bits = request.num_chunks * 6;
      const auto run = [=](context& ctx, bytes_view in, mutable_bytes_view out) {
        const bitmap::view found(in.data, num_bits, in.memory);
        if (unfolds) {
          fold_unfold_into(ctx, found, request, bits_in(out, num_bits));
        } else {
          fold_into(ctx, found, request, bits_in(out, request.num_chunks));
        }
      };
      return public_call("", found_bits(size, static_cast<std::int64_t>(size / 12)),
                         ((unfolds ? num_bits : request.num_chunks) + 7) / 8, run, "cpu");
    };
    calls.push_back({name, make});
  };
  add("fold_unfold", layout::chunk_major, true);
  add("fold_unfold_by_groups", layout::group_major, true);
  add("servable_set_by_groups", layout::group_major, false);
  add("servable_set_by_rows", layout::rows, false);

  calls.push_back({"unfold", [=](std::uint64_t size) {
                     const shape request = request_of(size, layout::group_major);
                     const auto run = [=](context& ctx, bytes_view, mutable_bytes_view out) {
                       unfold_into(ctx, request.num_chunks / 5 * 4, request,
                                   bits_in(out, request.num_chunks * 6));
                     };
                     return public_call("", {}, (request.num_chunks * 6 + 7) / 8, run, "cpu");
                   }});
  calls.push_back({"highest_set_bit", [](std::uint64_t size) {
                     byte_vector bits(size);
                     bits[3] = bits[size / 50] = std::byte{4};
                     const auto run = [](context& ctx, bytes_view in, mutable_bytes_view out) {
                       const auto found =
                           highest_set_bit(ctx, bitmap::view(in.data, 8 * in.size - 5, in.memory));
                       ctx.copy({&found, sizeof found}, out);
                     };
                     return public_call("", std::move(bits), sizeof(std::uint64_t), run, "cpu");
                   }});

  // In both batches, the first request is a quarter of all.
  constexpr std::uint64_t num_requests = 97;
  const auto lengths_of = [](std::uint64_t size_bytes) {
    std::vector<std::uint64_t> lengths(num_requests, size_bytes * 4 / 128);
    lengths[0] *= 32;
    return lengths;
  };
  calls.push_back(
      {"batch_of_folds", [=](std::uint64_t size) {
         const request_batch requests(lengths_of(size), 1, {full_attention, 4});
         const auto run = [=](context& ctx, bytes_view in, mutable_bytes_view out) {
           fold_unfold_into(
               ctx, bitmap::view(in.data, 8 * size, in.memory), requests, bits_in(out, 8 * size),
               {static_cast<std::uint64_t*>(out.data) + size / 8, num_requests}, out.memory);
         };
         return public_call("", found_bits(size, static_cast<std::int64_t>(size / 200)),
                            size + 8 * num_requests, run, "cpu");
       }});
  calls.push_back(
      {"batch_of_prompts", [](std::uint64_t size) {
         constexpr std::uint64_t num_prompts = 128;
         const prompt_batch prompts(model({{attention::full, 1}}, {.num_ranks = 8}),
                                    std::vector(num_prompts, prompt{size / num_prompts}));
         const auto run = [=](context& ctx, bytes_view in, mutable_bytes_view out) {
           find_hits_into(ctx, bitmap::view(in.data, 8 * size, in.memory), prompts,
                          {static_cast<std::uint64_t*>(out.data), num_prompts}, out.memory);
         };
         return public_call("", found_bits(size, static_cast<std::int64_t>(size / 200)),
                            8 * num_prompts, run, "cpu");
       }});
}

}  // namespace

bool is_unadvised(const storage& managed) {
  constexpr std::size_t page_bytes = 4096;
  for (std::size_t offset = 0; offset < managed.size_bytes(); offset += page_bytes) {
    const void* const page = static_cast<const std::byte*>(managed.data()) + offset;
    int is_read_mostly = 1;
    int preferred = 0;
    cudaMemRangeGetAttribute(&is_read_mostly, sizeof(int), cudaMemRangeAttributeReadMostly, page,
                             1);
    cudaMemRangeGetAttribute(&preferred, sizeof(int), cudaMemRangeAttributePreferredLocation, page,
                             1);
    if (is_read_mostly != 0 || preferred != cudaInvalidDeviceId) return false;
  }
  return true;
}

const std::vector<large_call>& large_calls() {
  static const std::vector<large_call> all = [] {
    std::vector<large_call> calls;
    add_large_tensors(calls);
    add_large_batches_and_streams(calls);
    add_large_filters(calls);
    add_large_folds(calls);
    return calls;
  }();
  return all;
}

}  // namespace densefold::test

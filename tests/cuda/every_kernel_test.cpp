// Launches each kernel, in each of its instantiations, on a few tiles. It is small enough for
// compute-sanitizer, and `scripts/gpu-check rehearse` fails if it misses a kernel.

#include <array>
#include <cstring>
#include <numeric>
#include <string>

#include "cuda/public_calls.hpp"
#include "densefold/bitmap.hpp"
#include "events/streams.hpp"
#include "io/write/evt_encoder.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace events;

constexpr sensor_size sensor{24, 20};
constexpr std::array float_types{dtype::float16, dtype::float32, dtype::float64};

class every_kernel : public backend_test {
 protected:
  void SetUp() override {
    backend_test::SetUp();
    if (IsSkipped() || HasFailure()) return;
    for (const gpu_cells cells : {gpu_cells::automatic, gpu_cells::narrow, gpu_cells::wide}) {
      each_kind_of_cells.push_back(context::open("cuda", {.cells = cells}));
    }
  }
  void TearDown() override { each_kind_of_cells.clear(); }

  /// A tile has 2048 events. In the second, one time needs repair, and the third is cut short.
  static stream three_tiles() {
    random_source random(1);
    stream made = random_stream(random, {sensor, 5000});
    made[3000].t -= 9;
    return made;
  }

  /// The tolerance is for what goes through `exp` or `log`.
  void expect_as_reference(const representation& what, double tolerance = 0) {
    const values expected = values_of(compute(reference, input, what));
    const stored resident = copy_to(ctx(), input, memory_kind::device);
    for (context& gpu : each_kind_of_cells) {
      tensor made = copy_to(gpu, compute(gpu, resident, what), memory_kind::host);
      const dtype type = made.dtype();
      if (tolerance > 0 && type == dtype::float16) tolerance = 1e-3;
      EXPECT_TRUE(are_close(values_of(std::move(made)), expected, tolerance, tolerance))
          << "representation " << what.index() << " in " << to_string(type) << ", with cells "
          << static_cast<int>(gpu.options().cells);
    }
  }

  /// Expects `make` to give the same on the GPU, from memory there, as on the reference.
  void expect_same(const auto& make) {
    EXPECT_EQ(make(ctx(), memory_kind::device), make(reference, memory_kind::host));
  }

  static bitmap::bits random_keys(context& on, std::uint64_t size, memory_kind memory) {
    random_source random(2);
    bitmap::bits found(size);
    for (std::uint64_t i = 0; i < size; ++i) {
      if (i < size / 2 || !random.one_in(500)) bitmap::mutable_view(found).set(i);
    }
    return copy_to(on, found, memory);
  }

  context reference = context::open("reference");
  std::vector<context> each_kind_of_cells;
  const stream input = three_tiles();
};
DENSEFOLD_ON_EVERY_BACKEND(every_kernel);

TEST_P(every_kernel, of_counts) {
  using enum dtype;
  for (const dtype type :
       {int8, uint8, int16, uint16, int32, uint32, int64, uint64, float16, float32, float64}) {
    expect_as_reference(frame_options{.sensor = sensor, .bins = 3, .dtype = type});
  }
  expect_as_reference(histogram_options{.sensor = sensor, .bins = 3});
  expect_as_reference(density_options{.sensor = sensor, .bins = 3});
  for (const dtype type : float_types) {
    expect_as_reference(bina_rep_options{.sensor = sensor, .bits = 4, .dtype = type});
  }
}

TEST_P(every_kernel, of_voxel_grids) {
  std::vector<float> map;
  for (float y = 0; map.size() < std::size_t{2} * sensor.width * sensor.height; y += 0.03125F) {
    map.insert(map.end(), {static_cast<float>(map.size() % 47) / 2, y});
  }
  expect_as_reference(voxel_options{.sensor = sensor, .bins = 3, .rectify_map = map});
  expect_same([&](context& on, memory_kind) {
    const std::vector<float> places(input.size(), 2.25F);
    events::view fractional = input;
    fractional.x = fractional.y = {places.data(), dtype::float32};
    return values_of(voxel_grid(on, fractional, {.sensor = sensor, .bins = 3}));
  });
  for (const dtype type : float_types) {
    expect_as_reference(voxel_options{.sensor = sensor, .bins = 3, .dtype = type});
    expect_as_reference(
        voxel_options{.sensor = sensor, .bins = 3, .normalize = true, .dtype = type});
  }
}

TEST_P(every_kernel, of_surfaces_and_patches) {
  for (const dtype type : float_types) {
    expect_as_reference(surface_options{.sensor = sensor, .bins = 3, .tau_us = 900, .dtype = type},
                        2e-7);
    expect_as_reference(tore_options{.sensor = sensor, .depth = 3, .bins = 2, .dtype = type}, 1e-6);
    expect_as_reference(hats_options{.sensor = sensor, .max_age_us = 100, .dtype = type}, 1e-7);
  }
}

TEST_P(every_kernel, of_surveys_and_filters) {
  expect_same([&](context& on, memory_kind memory) {
    return bounding_sensor(on, copy_to(on, input, memory));
  });
  expect_same([&](context& on, memory_kind memory) {
    const filtered kept =
        filter(on, copy_to(on, input, memory), {.sensor = sensor, .denoise_us = 90});
    return stream_of(copy_to(on, kept.events, memory_kind::host));
  });
  expect_same([&](context& on, memory_kind memory) {
    context in_pieces = context::open(on.name(), {.chunk_events = 2000});
    const filtered kept = filter(in_pieces, copy_to(on, input, memory),
                                 {.sensor = sensor, .refractory_us = 90, .reverse_time = true});
    return stream_of(copy_to(on, kept.events, memory_kind::host));
  });
  stream faulty = input;
  faulty[4500].x = sensor.width;
  EXPECT_TRUE(fails_with<data_error>({"4500"}, [&] {
    frames(ctx(), faulty,
           {.sensor = sensor, .bins = 3, .rules = {.outside_sensor = on_outside_sensor::error}});
  }));
}

TEST_P(every_kernel, of_streams_and_raw_words) {
  table columns;
  for (const event& each : input) columns.push_back(each.t, each.x, each.y, each.p > 0);
  sort_by_time(columns);
  for (const raw_format format : {raw_format::evt2, raw_format::evt3}) {
    const std::string words = detail::evt_encoder(format).encode(columns);
    expect_same([&](context& on, memory_kind) {
      std::vector<values> windows;
      const auto keep = [&](const window& made) { windows.push_back(values_of(made.values)); };
      events::stream frames = stream_frames(on, {.sensor = sensor, .window_us = 3000});
      frames.push(raw_view{format, {words.data(), words.size()}}, keep);
      frames.flush(keep);
      EXPECT_EQ(windows.size(), 3);
      return windows;
    });
  }
}

TEST_P(every_kernel, of_a_stream_that_steps_back) {
  expect_same([&](context& on, memory_kind memory) {
    std::vector<values> windows;
    const auto keep = [&](const window& made) { windows.push_back(values_of(made.values)); };
    events::stream frames =
        stream_frames(on, {.sensor = sensor, .count = 3000, .memory = memory_kind::host});
    frames.push(copy_to(on, input, memory), keep);
    frames.flush(keep);
    return windows;
  });
}

TEST_P(every_kernel, of_augmenting) {
  const batch_options changed{.augment = augment().drop(0.2).jitter_time(50).noise(99).zoom(1)};
  for (const dtype type : {dtype::uint8, dtype::int16, dtype::float32, dtype::float64}) {
    expect_same([&](context& on, memory_kind memory) {
      const stored resident = copy_to(on, input, memory);
      const frame_options what{
          .sensor = sensor, .bins = 3, .dtype = type, .memory = memory_kind::host};
      return values_of(batch(on, std::array<view, 2>{resident, resident}, what, nullptr, changed));
    });
  }
}

TEST_P(every_kernel, of_packing_frames) {
  expect_same([&](context& on, memory_kind memory) {
    const tensor counts = frames(on, input, {.sensor = sensor, .bins = 4, .memory = memory});
    tensor packed(on, {1, 2, sensor.height, sensor.width}, dtype::float32);
    pack_frames_into(on, counts, 4, packed);
    return values_of(packed);
  });
}

TEST_P(every_kernel, of_folds) {
  using bitmap::layout;
  for (const layout order : {layout::chunk_major, layout::group_major, layout::rows}) {
    const bitmap::shape request{20'000, 3, {8, 1, 300}, order};
    expect_same([&](context& on, memory_kind memory) {
      const bitmap::bits found = random_keys(on, num_bits(request), memory);
      auto retained = bitmap::bits::uninitialized(on, found.size(), memory);
      auto servable = bitmap::bits::uninitialized(on, request.num_chunks, memory);
      const std::array lengths{fold_unfold_into(on, found, request, retained),
                               fold_into(on, found, request, servable),
                               static_cast<std::uint64_t>(highest_set_bit(on, found))};
      return std::tuple(lengths, fetched(on, retained.bytes()), fetched(on, servable.bytes()));
    });
  }
}

TEST_P(every_kernel, of_prompts) {
  using bitmap::attention;
  const bitmap::model served({{attention::sliding_window, 16, 64}, {attention::mamba, 32}});
  const bitmap::prompt asked{320'000};
  expect_same([&](context& on, memory_kind memory) {
    const bitmap::bits found = random_keys(on, served.num_bits(asked.num_tokens), memory);
    return std::pair(find_hit(on, found, served, asked),
                     fetched(on, explain(on, found, served, asked).servable.bytes()));
  });
}

TEST_P(every_kernel, of_a_fleet) {
  using bitmap::attention;
  bitmap::index fleet(bitmap::model({{attention::sliding_window, 16, 64}, {attention::mamba, 32}}),
                      70);
  std::vector<std::uint64_t> hashes(100);
  std::iota(hashes.begin(), hashes.end(), 0);
  for (std::size_t worker = 0; worker < 70; ++worker) {
    fleet.add(worker, 0, std::span(hashes).first(worker));
    fleet.add(worker, 1, std::span(hashes).last(worker + 30));
  }
  expect_same([&](context& on, memory_kind) { return fleet.find_hits(on, {hashes, 1600}); });
}

}  // namespace
}  // namespace densefold::test

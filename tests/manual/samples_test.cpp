// Gives each of the manual's C++ samples what its page takes for granted, and checks what it says.

#include <cuda_runtime_api.h>

#include <iostream>

#include "densefold/densefold.hpp"
#include "densefold/io.hpp"
#include "io/files.hpp"

namespace {

namespace df = densefold;

constexpr std::int64_t first_us = 11'700'000;
constexpr std::uint64_t num_events = 1200;

/// "street.raw" has an ON event every 100 us, along the sensor's diagonal.
class manual : public ::testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::current_path(folder.path());
    for (std::uint16_t i = 0; i < num_events; ++i) {
      events.push_back(first_us + std::int64_t{100} * i, i, i / 2, 1);
    }
    df::io::raw_writer file(path, df::events::sensor_size{1280, 720});
    file.append(events);
    file.commit();
  }
  void TearDown() override { std::filesystem::current_path(::testing::TempDir()); }

  df::test::scratch_folder folder;
  const char* path = "street.raw";
  df::context ctx = df::context::open("cpu");
  df::events::table events;
};

TEST_F(manual, fold) {
#include "fold_1.inc"
  EXPECT_EQ(hit, 96U);
  EXPECT_EQ(begin, 4U);
  EXPECT_EQ(end, 6U);
}

TEST_F(manual, index) {
#include "index_1.inc"
  EXPECT_EQ(hits, (std::vector<std::uint64_t>{0, 48, 0}));
}

TEST_F(manual, events) {
  const std::vector<std::int64_t> ends{first_us + 50'000, first_us + 100'000};
#include "events_1.inc"
  EXPECT_EQ(input.shape(), (df::extents{2, 20, 360, 640}));
}

TEST_F(manual, batches) {
#include "events_2.inc"
  EXPECT_EQ(input.shape(), (df::extents{16, 2, 2, 240, 320}));
}

TEST_F(manual, training) {
#include "training_1.inc"
  EXPECT_EQ(input.shape(), (df::extents{2, 4, 2, 720, 1280}));
  EXPECT_TRUE(label.has_value());
}

TEST_F(manual, filters) {
  const std::vector<df::events::pixel> hot{{3, 4}};
#include "filters_1.inc"
#include "filters_2.inc"
  EXPECT_EQ(grid.shape(), (df::extents{5, 480, 640}));
  EXPECT_EQ(counts.shape(), (df::extents{10, 2, 720, 1280}));
}

TEST_F(manual, pipeline) {
#include "pipeline_1.inc"
  EXPECT_EQ(windows.report().num_windows, 3U);
  EXPECT_TRUE(std::filesystem::exists("grids.h5"));
}

TEST_F(manual, streams) {
  int num_windows = 0;
  const auto use = [&](const df::events::window&) { ++num_windows; };
#include "streams_1.inc"
  EXPECT_EQ(std::exchange(num_windows, 0), 3);
  df::io::reader camera(path);
#include "streams_2.inc"
  EXPECT_EQ(num_windows, 12);
}

TEST_F(manual, control_loop) {
  // Two pixels side by side fire in turn, each ON, every 100 us.
  df::io::raw_writer file("robot.raw", df::events::sensor_size{1280, 720});
  for (std::uint16_t i = 0; i < num_events; ++i) events.x[i] = i % 2;
  std::ranges::fill(events.y, 0);
  file.append(df::events::trigger{first_us + 25'050, 0, true});
  file.append(events);
  file.commit();
  df::io::reader camera("robot.raw");
  std::vector<std::uint64_t> indices;
  const auto use = [&](const df::events::window& made) { indices.push_back(made.index); };
  float total = 0;
  const auto match_frame = [&](const df::tensor& still) {
    for (const float value : still.values<float>()) total += value;
  };
#include "streams_3.inc"
  EXPECT_EQ(indices, std::vector<std::uint64_t>{10});
  EXPECT_NEAR(total, 100, 1e-3);
}

TEST_F(manual, reading_a_whole_file_and_a_slice) {
#include "formats_1.inc"
#include "formats_2.inc"
  EXPECT_EQ(df::io::read("events.npy").events.t, events.t);
  EXPECT_EQ(part.events.size(), 500U);
}

TEST_F(manual, reading_blocks_and_packets) {
  std::uint64_t num_read = 0;
  const auto use = [&](const df::events::view& block) { num_read += block.size; };
#include "formats_3.inc"
  EXPECT_EQ(num_read, num_events);
  // A time, a row, and one event in it.
  const std::string packet = df::test::evt3({0x8001, 0x6002, 0x0001, 0x2802});
#include "formats_4.inc"
  EXPECT_EQ(events.size, 1U);
}

TEST_F(manual, cuda) {
  const df::io::recording recording{.events = events};
  void* stream = nullptr;
#include "cuda_1.inc"
  EXPECT_EQ(grid.memory(), memory_kind::device);
#include "cuda_2.inc"
  EXPECT_EQ(done.sample_reports().size(), 2U);
}

TEST_F(manual, allocator) {
  using namespace densefold;
#include "memory_3.inc"
  EXPECT_NE(gpu.allocate(1, memory_kind::device).data(), nullptr);
}

TEST_F(manual, memory) {
  using namespace densefold;
  {
#include "memory_1.inc"
    EXPECT_EQ(gpu.options().budget_bytes, 1U << 30);
  }
  struct my_event {
    std::int64_t t;
    std::int16_t x, y, p;
  };
  const std::size_t count = 2;
  const auto read_into = [](std::span<my_event> room) {
    room[0] = {0, 1, 0, 1};
    room[1] = {9, 2, 0, 1};
  };
#include "memory_2.inc"
  EXPECT_EQ(grid.values<float>()[1], 1);
  EXPECT_EQ(counts.values<std::int16_t>()[1280 * 720 + 2], 1);
}

TEST_F(manual, remote) {
#include "remote_1.inc"
  EXPECT_EQ(grid.memory(), df::memory_kind::shared);
  EXPECT_EQ(ctx.last_report().backend, "remote:cpu");
  EXPECT_EQ(ctx.last_report().costs.to_device.bytes, 0U);
}

}  // namespace

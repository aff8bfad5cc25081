#include <gtest/gtest.h>
#include <png.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <cmath>
#include <csignal>
#include <numeric>
#include <thread>

#include "densefold/io.hpp"
#include "io/files.hpp"
#include "io/write/output_file.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using detail::output_file;
using rgb = std::array<std::uint8_t, 3>;

constexpr rgb black{0, 0, 0};
constexpr rgb orange{255, 150, 40};
constexpr rgb blue{40, 140, 255};
constexpr std::array both_stagings{output_file::staging::unnamed, output_file::staging::named};

struct image {
  std::size_t width = 0;
  std::size_t height = 0;
  std::vector<rgb> pixels;

  rgb at(std::size_t x, std::size_t y) const { return pixels.at(y * width + x); }
};

class writing : public ::testing::Test {
 protected:
  tensor zeros(const extents& shape, dtype type = dtype::float32) {
    tensor values(ctx, shape, type);
    std::fill_n(static_cast<char*>(values.bytes().data), values.bytes().size, 0);
    return values;
  }

  template <class Values>
  std::string npy_of(const Values& values) {
    io::write_npy(out, values);
    return contents_of(out);
  }

  image picture_of(const tensor& values) {
    io::write_png(out, values);
    png_image png{};
    png.version = PNG_IMAGE_VERSION;
    EXPECT_TRUE(png_image_begin_read_from_file(&png, out.c_str()));
    png.format = PNG_FORMAT_RGB;
    image read{png.width, png.height, std::vector<rgb>(png.width * png.height)};
    EXPECT_TRUE(png_image_finish_read(&png, nullptr, read.pixels.data(), 0, nullptr));
    return read;
  }

  static void put(const fs::path& path, std::string_view text,
                  output_file::staging staging = output_file::staging::unnamed) {
    output_file file(path, staging);
    file.write(text.data(), text.size());
    file.commit();
  }

  context ctx = context::open("reference");
  scratch_folder folder;
  fs::path out = folder / "out";
};

TEST_F(writing, a_tensor_as_npy) {
  tensor values = zeros({2, 3}, dtype::int16);
  std::iota(values.values<std::int16_t>().begin(), values.values<std::int16_t>().end(), -1);
  std::string header =
      "\x93NUMPY\x01\x00\x76\x00{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3, )}"s;
  header.resize(127, ' ');
  EXPECT_EQ(npy_of(values), header + "\n" + bytes_of<std::int16_t>({-1, 0, 1, 2, 3, 4}));

  EXPECT_TRUE(mentions(npy_of(zeros({1}, dtype::uint8)), "'|u1'"));
  EXPECT_TRUE(mentions(npy_of(zeros({1}, dtype::boolean)), "'|b1'"));
  EXPECT_TRUE(mentions(npy_of(zeros({1}, dtype::float64)), "'<f8'"));
  EXPECT_TRUE(mentions(npy_of(tensor()), "'shape': (0, )"));
}

TEST_F(writing, events_as_packed_records) {
  events::table events;
  EXPECT_EQ(npy_data(npy_of(events)), "");
  std::string expected;
  for (std::uint16_t i = 0; i < 40'000; ++i) {
    events.push_back((1LL << 40) + i, i, 7, static_cast<std::int8_t>(i % 2));
    expected += bytes_of<std::int64_t>({(1LL << 40) + i}) + bytes_of<std::uint16_t>({i, 7});
    expected += static_cast<char>(i % 2);
  }
  const std::string file = npy_of(events);
  EXPECT_TRUE(mentions(file.substr(0, 192),
                       "[('t', '<i8'), ('x', '<u2'), ('y', '<u2'), ('p', '|i1')], "
                       "'fortran_order': False, 'shape': (40000, )"));
  EXPECT_TRUE(npy_data(file) == expected);

  events.p.pop_back();
  EXPECT_TRUE(fails_with<argument_error>({"differ in size"}, [&] { npy_of(events); }));
}

TEST_F(writing, npy_a_part_at_a_time) {
  tensor item = zeros({3}, dtype::int16);
  const std::string expected = npy_of(zeros({12, 3}, dtype::int16));
  fs::remove(out);
  io::npy_writer writer(out, {3}, dtype::int16);
  for (int i = 0; i < 12; ++i) writer.append(item);
  tensor other = zeros({3});
  EXPECT_TRUE(fails_with<argument_error>({"float32 (3"}, [&] { writer.append(other); }));
  EXPECT_EQ(folder.listing(), "");
  writer.commit();
  EXPECT_EQ(contents_of(out), expected);

  io::npy_writer short_of_one(folder / "short", {3}, dtype::int16);
  short_of_one.expect(2);
  short_of_one.append(item);
  EXPECT_TRUE(fails_with<data_error>({"expected 2 items"}, [&] { short_of_one.commit(); }));
  EXPECT_EQ(folder.listing(), "out");

  EXPECT_TRUE(fails_with<io_error>({"already complete"}, [&] { writer.commit(); }));
  io::npy_writer full("/dev/full", {3}, dtype::int16);
  EXPECT_TRUE(fails_with<io_error>({"No space"}, [&] { full.append(item); }));
  EXPECT_TRUE(fails_with<io_error>({"earlier write failed"}, [&] { full.commit(); }));
}

TEST_F(writing, a_picture_that_a_hot_pixel_does_not_dim) {
  tensor grid = zeros({1, 2, 640});
  const std::span cells = grid.values<float>();
  std::fill_n(cells.begin(), 100, 2.F);
  cells[100] = 1e9F;
  cells[101] = INFINITY;
  cells[102] = NAN;
  cells[640] = -2;
  cells[641] = -1;
  const image picture = picture_of(grid);
  ASSERT_EQ(picture.pixels.size(), 2U * 640);
  for (const std::size_t x : {0, 100, 101}) EXPECT_EQ(picture.at(x, 0), orange);
  EXPECT_EQ(picture.at(102, 0), black);
  EXPECT_EQ(picture.at(0, 1), blue);
  EXPECT_EQ(picture.at(1, 1), (rgb{20, 70, 127}));
}

TEST_F(writing, a_picture_of_the_middle_frames_above_single_ones) {
  tensor frames = zeros({3, 2, 1, 4}, dtype::int16);
  const auto light = [&](int frame, int channel, int x) {
    frames.values<std::int16_t>()[(frame * 2 + channel) * 4 + x] = 1;
  };
  light(0, 0, 0);
  light(2, 1, 3);
  image picture = picture_of(frames);  // Enlarged 160 times; the frames below are 212 wide.
  ASSERT_EQ(picture.width, 640U);
  ASSERT_EQ(picture.height, 160U + 2 + 53);
  EXPECT_EQ(picture.at(0, 0), blue);  // The middle frame is empty, and one neighbour is enough.
  EXPECT_EQ(picture.at(639, 0), black);
  EXPECT_EQ(picture.at(0, 200), blue);
  EXPECT_EQ(picture.at(639, 200), orange);

  light(1, 1, 1);
  picture = picture_of(frames);
  EXPECT_EQ(picture.at(0, 0), black);
  EXPECT_EQ(picture.at(160, 159), orange);
}

TEST_F(writing, a_picture_of_any_event_tensor_and_no_other) {
  for (const extents& shape : {extents{1, 1, 1}, {9, 1, 700, 1}, {9, 2, 1, 700}, {7, 700, 5}}) {
    EXPECT_EQ(picture_of(zeros(shape)).at(0, 0), black);
  }
  for (const extents& shape : {extents{4, 4}, {1, 3, 4, 4}, {0, 4, 4}}) {
    EXPECT_TRUE(fails_with<argument_error>({to_string(shape)}, [&] { picture_of(zeros(shape)); }));
  }
}

TEST_F(writing, replaces_a_file_only_on_commit_and_keeps_its_permissions) {
  for (const auto staging : both_stagings) {
    fs::permissions(folder.write("out", "old"), fs::perms(0640));
    output_file(out, staging).write("new", 3);
    EXPECT_EQ(contents_of(out), "old");
    EXPECT_EQ(folder.listing(), "out");
    put(out, "new", staging);
    EXPECT_EQ(contents_of(out), "new");
    EXPECT_EQ(folder.listing(), "out");
    EXPECT_EQ(fs::status(out).permissions(), fs::perms(0640));
  }
}

TEST_F(writing, leaves_nothing_when_space_runs_out) {
  const auto run_out = [&](output_file::staging staging) {
    const rlimit limit{1000, 1000};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, SIG_IGN);
    const bool is_reported = fails_with<io_error>(
        {"out", "too large"}, [&] { put(out, std::string(2000, 'x'), staging); });
    std::_Exit(is_reported ? 0 : 1);
  };
  for (const auto staging : both_stagings) {
    EXPECT_EXIT(run_out(staging), ::testing::ExitedWithCode(0), "");
    EXPECT_EQ(folder.listing(), "");
  }
}

TEST_F(writing, leaves_nothing_after_ctrl_c) {
  const auto interrupt = [&](output_file::staging staging) {
    std::signal(SIGINT, SIG_DFL);
    output_file file(out, staging);
    file.write("part", 4);
    std::raise(SIGINT);
  };
  for (const auto staging : both_stagings) {
    EXPECT_EXIT(interrupt(staging), ::testing::KilledBySignal(SIGINT), "");
    EXPECT_EQ(folder.listing(), "");
  }
}

TEST_F(writing, follows_a_link) {
  fs::create_symlink("target", out);
  for (const std::string text : {"makes the target", "replaces it"}) {
    put(out, text);
    EXPECT_TRUE(fs::is_symlink(out));
    EXPECT_EQ(contents_of(folder / "target"), text);
  }
  fs::create_symlink("loop", folder / "loop");
  EXPECT_TRUE(fails_with<io_error>({"loop", "symbolic links"}, [&] { put(folder / "loop", ""); }));
}

TEST_F(writing, a_pipe_in_place) {
  ASSERT_EQ(::mkfifo(out.c_str(), 0600), 0);
  std::jthread writer([&] { put(out, "through"); });
  EXPECT_EQ(contents_of(out), "through");
  writer.join();
  EXPECT_TRUE(fs::is_fifo(out));
}

TEST_F(writing, says_why_it_cannot) {
  EXPECT_TRUE(fails_with<io_error>({"no/out", "No such"}, [&] { put(folder / "no/out", ""); }));
  EXPECT_TRUE(fails_with<io_error>({"Is a directory"}, [&] { put(folder.path(), ""); }));
}

}  // namespace
}  // namespace densefold::test

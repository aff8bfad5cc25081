// The commands that read a recording. Expected values are worked from the definitions.

#include <cmath>

#include "cli/program.hpp"
#include "fuzz/samples.hpp"
#include "support/data.hpp"

namespace densefold::test {
namespace {

using bytes = std::vector<std::uint8_t>;
using counts = std::vector<std::int16_t>;

class recording_commands : public program_test {
 protected:
  recording_commands() {
    record({{1000, 0, 0, 1}, {1250, 1, 0, 1}, {1500, 1, 0, 0}, {2000, 0, 0, 0}});
  }

  /// The elements that a command writes. Its other output is kept in `last`.
  template <class T>
  std::vector<T> values(const std::string& arguments) {
    last = run(arguments + " in.raw -o out.npy");
    EXPECT_EQ(last.status, 0) << arguments << ": " << last.err;
    const std::string data = npy_data(contents_of(folder / "out.npy"));
    std::vector<T> result(data.size() / sizeof(T));
    std::ranges::copy(data, reinterpret_cast<char*>(result.data()));
    return result;
  }

  /// The number of events in each frame.
  counts totals(const std::string& flags) {
    return values<std::int16_t>("frames --merge-polarities " + flags);
  }

  void record_one_pixel(const std::vector<std::uint32_t>& times) {
    std::vector<std::array<std::uint32_t, 4>> events(times.size());
    for (std::size_t i = 0; i < times.size(); ++i) events[i][0] = times[i];
    record(events, "% geometry 1x1\n");
  }

  run_result last;
};

TEST_F(recording_commands, info_gives_the_figures) {
  record({{10, 0, 0, 1}, {30, 2, 0, 1}, {20, 1, 0, 0}});
  EXPECT_EQ(run("info in.raw --json").out,
            R"({"format":"evt2","width":2,"height":1,"count":3,"t_first":10,"t_last":20,)"
            R"("positive":2,"inversions":1,"out_of_range":1,"triggers":0,)"
            R"("duration_us":20,"rate_hz":150000.0,"file":"in.raw"})"
            "\n");
  EXPECT_TRUE(mentions(run("info in.raw --sensor 1x1").out, "out_of_range  2\n"));
  EXPECT_TRUE(mentions(shell("cat in.raw | densefold info -").out, "t_last        20us\n"));
}

TEST_F(recording_commands, take_real_recordings) {
  if (!has_data("recordings/vga_triggers.evt3.raw")) return;
  std::filesystem::create_symlink(data_path("recordings/vga_triggers.evt3.raw"), folder / "a.raw");
  EXPECT_TRUE(mentions(
      run("info a.raw --json").out,
      R"({"format":"evt3","width":640,"height":480,"count":343474,"t_first":7139845,)"
      R"("t_last":9218023,"positive":125183,"inversions":0,"out_of_range":0,"triggers":4157,)"
      R"("duration_us":2078178,"rate_hz":165276.5066)"));
  EXPECT_TRUE(mentions(run("convert a.raw -o a.npy").err, "left out 4157 triggers"));
  EXPECT_EQ(npy_data(contents_of(folder / "a.npy")).size(), 343474U * 13);
}

TEST_F(recording_commands, convert_keeps_events_as_stored) {
  record({{70, 9, 3, 1}, {5, 1, 0, 0}});
  const std::string expected = bytes_of<std::int64_t>({70}) + bytes_of<std::uint16_t>({9, 3}) +
                               '\1' + bytes_of<std::int64_t>({5}) +
                               bytes_of<std::uint16_t>({1, 0}) + '\0';
  EXPECT_EQ(bytes_of(values<char>("convert")), expected);
  EXPECT_EQ(last.out, "out.npy: 2 events\n");
}

TEST_F(recording_commands, voxel) {
  EXPECT_EQ(values<float>("voxel --bins 2"), (std::vector<float>{1, 0.25, -1, -0.25}));
  EXPECT_EQ(last.out, "out.npy: float32 (2, 1, 2) from 4 events on cpu\n");
  EXPECT_EQ(last.err, "");
  EXPECT_EQ(values<double>("voxel --bins 2 --dtype float64 --start 0 --end 2ms --threads 1"),
            (std::vector<double>{0.5, 0.125, -0.5, -0.125}));
  EXPECT_EQ(values<double>("voxel --bins 2 --convention tonic --backend reference"),
            (std::vector<double>{1, 0.5, 0, -0.5}));
  EXPECT_TRUE(mentions(last.out, "float64 (2, 1, 1, 2) from 4 events on reference"));
}

TEST_F(recording_commands, frames) {
  EXPECT_EQ(values<std::int16_t>("frames --bins 2"), (counts{0, 0, 1, 1, 1, 1, 0, 0}));
  record_one_pixel({1000, 1250, 1500, 2000, 2100});
  EXPECT_EQ(totals("--window 0.5ms"), (counts{2, 1, 2}));
  EXPECT_EQ(totals("--window 500us --partial drop"), (counts{2, 1}));
  EXPECT_TRUE(mentions(last.err, "left out 2 events"));
  EXPECT_EQ(totals("--window 500us --convention tonic --partial keep"), (counts{2, 1, 2}));
  EXPECT_EQ(totals("--window 1ms --overlap 0.0005s"), (counts{3, 3}));
  EXPECT_EQ(totals("--window 250us --overlap -250us"), (counts{1, 1, 2}));
  EXPECT_EQ(totals("--window 1ms --start -1ms --end 2ms"), (counts{0, 0, 3}));
  EXPECT_EQ(totals("--count 2"), (counts{2, 2, 1}));
  EXPECT_EQ(totals("--count 3 --overlap 1"), (counts{3, 3}));
  EXPECT_EQ(totals("--count-bins 1"), (counts{5}));
  EXPECT_EQ(totals("--bins 2 --overlap 0.5"), (counts{3, 3}));
}

TEST_F(recording_commands, surface) {
  record_one_pixel({0, 30});
  const std::vector got = values<float>("surface --window 10us --tau 20us --merge-polarities");
  const std::vector ages{10., 20., 30., 10.};
  ASSERT_EQ(got.size(), ages.size());
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got[i], std::exp(-ages[i] / 20), 1e-6);
}

TEST_F(recording_commands, voxel_normalised_rectified_and_in_float16) {
  EXPECT_EQ(values<std::uint16_t>("voxel --bins 2 --dtype float16 --png out.png"),
            (std::vector<std::uint16_t>{0x3C00, 0x3400, 0xBC00, 0xB400}));
  EXPECT_TRUE(mentions(contents_of(folder / "out.npy"), "'<f2'"));
  EXPECT_EQ(values<float>("voxel --bins 1 --end 1250us --flip-polarity --normalize"),
            (std::vector<float>{0, 0}));
  folder.write("map.npy", npy_file("'<f4'", "(1, 2, 2)", bytes_of<float>({-0.25, 0, 0.5, 0})));
  EXPECT_EQ(values<float>("voxel --bins 1 --end 1250us --rectify map.npy"),
            (std::vector<float>{1.25, 0.5}));
  EXPECT_EQ(values<float>("voxel --bins 1 --end 1250us --rectify map.npy --convention dsec"),
            (std::vector<float>{1.25, 0.25}));
  EXPECT_EQ(values<float>("voxel --bins 1 --end 1250us --rectify map.npy --normalize"),
            (std::vector<float>{1, -1}));
  EXPECT_TRUE(refuses(1, "voxel in.raw --bins 1 --rectify map.npy --sensor 1x2 -o a.npy",
                      "--rectify is (1, 2, 2); the sensor calls for (2, 1, 2)"));
}

TEST_F(recording_commands, histogram_and_density) {
  EXPECT_EQ(values<std::uint8_t>("histogram --bins 2"), (bytes{0, 0, 1, 1, 1, 1, 0, 0}));
  EXPECT_TRUE(mentions(last.out, "uint8 (4, 1, 2)"));
  EXPECT_EQ(values<std::int8_t>("density --bins 3"), (std::vector<std::int8_t>{1, 0, 1, 1, 0, 0}));
  record_one_pixel(std::vector<std::uint32_t>(259, 5));
  EXPECT_EQ(values<std::uint8_t>("histogram --bins 1"), (bytes{10, 0}));
  EXPECT_EQ(values<std::int8_t>("density --bins 1"), std::vector<std::int8_t>{-32});
  EXPECT_EQ(values<std::int8_t>("density --bins 1 --cutoff none"), std::vector<std::int8_t>{-128});
  EXPECT_EQ(values<std::uint8_t>("histogram --bins 1 --cutoff 255"), (bytes{255, 0}));
  EXPECT_EQ(last.err, "");
  EXPECT_EQ(values<std::uint8_t>("histogram --bins 1 --convention rvt"), (bytes{3, 0}));
  EXPECT_EQ(
      values<std::uint8_t>("histogram --bins 1 --convention rvt --overflow saturate --cutoff 10"),
      (bytes{10, 0}));
  EXPECT_EQ(values<std::int8_t>("density --bins 1 --overflow wrap --cutoff 2"),
            std::vector<std::int8_t>{-2});
}

TEST_F(recording_commands, tore_bina_rep_and_hats) {
  folder.write("times.txt", "1301\n");
  const std::vector ages = values<float>("tore --depth 1 --ends times.txt");
  ASSERT_EQ(ages.size(), 4);
  EXPECT_NEAR(ages[0], std::log(2), 1e-6);
  EXPECT_EQ(ages[1], 0);
  EXPECT_NEAR(ages[2], 10.40767, 1e-5);
  EXPECT_EQ(values<float>("bina-rep --bits 2"),
            (std::vector{1 / 3.0F, 1 / 3.0F, 2 / 3.0F, 2 / 3.0F}));
  std::vector<float> patches(18);
  patches[4] = patches[13] = 1;
  patches[12] = 1 / 3.0F;
  EXPECT_EQ(values<float>("hats --cell 3 --patch 3 --max-age 400us --tau 250us --decay linear"),
            patches);
}

TEST_F(recording_commands, cut_windows_for_any_tensor) {
  record_one_pixel({1000, 1250, 1500, 2000, 2100});
  const auto sums = [&](const std::string& flags) {
    return values<std::int8_t>("density --bins 1 --flip-polarity " + flags);
  };
  using signed_bytes = std::vector<std::int8_t>;
  EXPECT_EQ(sums("--window 500us"), (signed_bytes{2, 1, 2}));
  EXPECT_TRUE(mentions(last.out, "int8 (3, 1, 1, 1)"));
  EXPECT_EQ(sums("--window 1ms --overlap 500us"), (signed_bytes{3, 3}));
  EXPECT_EQ(sums("--count 3 --overlap 1"), (signed_bytes{3, 3}));
  folder.write("timestamps_us.npy",
               npy_file("'<i8'", "(2,)", bytes_of<std::int64_t>({1500, 2000})));
  EXPECT_EQ(sums("--window 500us --ends timestamps_us.npy"), (signed_bytes{2, 1}));
  EXPECT_EQ(sums("--window 500us --ends timestamps_us.npy --convention rvt"), (signed_bytes{3, 2}));
  folder.write("list.csv", "start,end\n1250,2101\n# Nothing yet:\n0,10\n1000,1501");
  EXPECT_EQ(sums("--windows list.csv"), (signed_bytes{4, 0, 3}));
  EXPECT_EQ(totals("--windows list.csv"), (counts{4, 0, 3}));
  EXPECT_EQ(totals("--windows list.csv --count-bins 2"), (counts{2, 2, 0, 0, 2, 1}));

  const std::string command = "voxel in.raw --bins 1 -o a.npy ";
  EXPECT_TRUE(refuses(1, command + "--windows timestamps_us.npy", "use --ends"));
  EXPECT_TRUE(refuses(2, command + "--ends timestamps_us.npy", "--ends needs --window"));
  folder.write("seconds.txt", "0 1\n1 1.5\n");
  EXPECT_TRUE(refuses(1, command + "--windows seconds.txt", "row 2 has the time 1.5"));
  record_one_pixel(std::vector<std::uint32_t>(300, 5));
  EXPECT_TRUE(refuses(1, command + "--window 1s --max-buffered 99", "--max-buffered"));
}

TEST_F(recording_commands, filter_alike_for_tensors_and_for_convert) {
  record({{0, 0, 0, 1}, {5, 1, 0, 1}, {8, 1, 0, 0}, {100, 3, 1, 1}, {1000, 1, 1, 0}},
         "% geometry 4x2\n");
  folder.write("mask.txt", "1 0 1 1\n1 1 1 0\n");
  const std::vector<std::array<std::string, 3>> cases{
      {"--denoise 10us", "4x2", "5,1,0,1 8,1,0,0 "},
      {"--denoise 10us --refractory 3us --flip-up-down", "4x2", "5,1,1,1 "},
      {"--hot-pixels 1.5kHz", "4x2", "0,0,0,1 100,3,1,1 1000,1,1,0 "},
      {"--flip-left-right --mask mask.txt", "4x2", "0,3,0,1 1000,2,1,0 "},
      {"--crop 2x1+1+1 --flip-polarity", "2x1", "1000,0,0,1 "},
      {"--crop 2x2 --downsample 0.5", "1x1", "5,0,0,1 8,0,0,0 1000,0,0,0 "},
      {"--halve --reverse-time", "2x1", "0,0,0,0 900,1,0,1 "}};
  for (const auto& [flags, size, rows] : cases) {
    SCOPED_TRACE(flags);
    EXPECT_EQ(shell("cat in.raw | densefold convert - --to csv -o - " + flags +
                    " | tee kept.csv | tr '\\n' ' '")
                  .out,
              "t,x,y,p " + rows);
    const std::string frames = "frames --window 600us --start 0 --end 1200us ";
    ASSERT_EQ(run((frames + "kept.csv -o kept.npy --sensor ").append(size)).status, 0);
    EXPECT_EQ(bytes_of(values<char>(frames + flags)), npy_data(contents_of(folder / "kept.npy")));
  }
  for (const std::string tensor : {"histogram --convention rvt", "voxel --convention dsec"}) {
    EXPECT_EQ(run(tensor + " --bins 2 --denoise 10us in.raw -o out.npy").status, 0) << tensor;
  }
  EXPECT_EQ(values<std::uint8_t>("histogram --bins 1 --convention rvt --denoise 10us"),
            (bytes{0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0}));
  values<float>("voxel --bins 2 --refractory 3us --sensor 2x2 --png out.png");
  EXPECT_TRUE(mentions(last.err, "dropped 1 event outside the 2x2 sensor"));
  EXPECT_TRUE(mentions(last.out, "from 3 events"));
  EXPECT_TRUE(
      refuses(1, "convert in.raw --mask mask.txt --sensor 2x4 -o a.npy", "--mask is (2, 4)"));
}

TEST_F(recording_commands, stack_several_recordings) {
  record_one_pixel({0, 1, 25});
  std::filesystem::rename(folder / "in.raw", folder / "long.raw");
  record_one_pixel({7, 6});
  EXPECT_EQ(totals("--window 10us long.raw"), (counts{2, 0, 1, 2, 0, 0}));
  EXPECT_EQ(last.out, "out.npy: int16 (2, 3, 1, 1, 1) from 5 events in 2 files\n");
  EXPECT_EQ(last.err, "");
  totals("--window 10us --max-backstep 0us --time-jump drop long.raw");
  EXPECT_TRUE(mentions(last.err, "in.raw: dropped 1 event"));
  EXPECT_EQ(totals("--count 1 --refractory 5us --report long.raw"), (counts{1, 1, 1, 0}));
  EXPECT_EQ(std::ranges::count(last.out, '\n'), 2);

  const std::string command = "frames long.raw in.raw --window 10us -o a.npy ";
  EXPECT_TRUE(refuses(1, command + "--max-output 23", "24 bytes"));
  EXPECT_TRUE(refuses(1, command + "--max-backstep 0", "in.raw: event 1"));
  record({{0, 0, 0, 1}});
  EXPECT_TRUE(refuses(1, command, "in.raw: its sensor is 2x1"));
}

TEST_F(recording_commands, draw_every_tensor_with_and_without_windows) {
  for (const std::string command : {"voxel --bins 2", "histogram --bins 3", "density --bins 2",
                                    "tore --depth 2 --dtype float16", "bina-rep", "hats"}) {
    for (const std::string windows : {" --window 600us", command[0] == 't' ? " --bins 2" : ""}) {
      std::filesystem::remove(folder / "out.png");
      values<char>(command + windows + " --png out.png");
      EXPECT_TRUE(contents_of(folder / "out.png").starts_with("\x89PNG")) << command << windows;
    }
  }
}

TEST_F(recording_commands, report_exact_window_edges) {
  const std::string far = "--window 1.1ms --start 1589163147.368868s --end 1589163147371068us";
  EXPECT_TRUE(refuses(1, "frames in.raw -o a.npy " + far, "the events from 1000 to 2000 us"));
  folder.write("unix.csv", "t,x,y,p\n1589163147368867,0,0,1\n1589163147368900,1,0,1\n");
  last = run("frames unix.csv -o a.npy --report " + far);
  EXPECT_TRUE(mentions(last.out, R"("windows":[[1589163147368868,1589163147369968],)"
                                 R"([1589163147369968,1589163147371068]])"));
  EXPECT_TRUE(mentions(last.out, R"("shape":[2,2,1,2],"dtype":"int16")"));
  EXPECT_TRUE(mentions(last.out, R"("outside_windows":1)"));
  EXPECT_TRUE(mentions(last.err, "runs from 1589163147368867us to 1589163147368900us"));
}

TEST_F(recording_commands, draw_pictures_also_of_no_events) {
  record({});
  for (const std::string command :
       {"voxel --bins 2", "frames --count 5", "surface --window 1ms --tau 1s"}) {
    std::filesystem::remove(folder / "out.png");
    EXPECT_EQ(std::ranges::max(values<std::uint8_t>(command + " --png out.png")), 0);
    EXPECT_TRUE(mentions(last.err, "holds no events"));
    EXPECT_TRUE(contents_of(folder / "out.png").starts_with("\x89PNG"));
  }
  EXPECT_TRUE(mentions(run("info in.raw --json").out, R"("count":0,"t_first":null)"));
}

TEST_F(recording_commands, tell_of_the_sensor) {
  EXPECT_EQ(totals("--bins 1 --sensor 1x1"), (counts{2}));
  EXPECT_TRUE(mentions(last.err, "the file says 2x1"));
  EXPECT_TRUE(mentions(last.err, "dropped 2 events outside the 1x1 sensor"));
  EXPECT_TRUE(refuses(1, "frames in.raw --bins 1 --sensor 1x1 --outside-sensor error -o a.npy",
                      "set --outside-sensor to drop"));
  record({{0, 2, 1, 1}}, "");
  EXPECT_EQ(totals("--bins 1"), (counts{0, 0, 0, 0, 0, 1}));
  EXPECT_TRUE(mentions(last.err, "inferred 3x2"));
}

TEST_F(recording_commands, tell_of_times_that_go_back) {
  record_one_pixel({20'000, 45'000, 1'000, 46'000});
  const std::string command = "frames in.raw --window 20ms -o a.npy";
  EXPECT_TRUE(refuses(1, command, "event 2 is at 1000 us"));
  EXPECT_TRUE(refuses(1, command,
                      "--max-backstep is 10000 us. Sort the events (--time-jump sort), or set "
                      "--time-jump to drop"));
  EXPECT_EQ(totals("--window 20ms --time-jump drop"), (counts{1, 2}));
  EXPECT_TRUE(mentions(last.err, "dropped 1 event that jumped back"));
  EXPECT_EQ(totals("--window 20ms --time-jump sort"), (counts{2, 0, 2}));
  EXPECT_TRUE(mentions(last.err, "sorted the events, whose time stepped back 1 time"));
  EXPECT_EQ(totals("--window 20ms --time-jump restart"), (counts{1, 2, 0, 1}));
  EXPECT_TRUE(mentions(last.err, "1 clock restart"));
  EXPECT_EQ(totals("--window 20ms --max-backstep none"), (counts{2, 0, 2}));
}

TEST_F(recording_commands, tell_of_saturation_and_of_a_cut_file) {
  record_one_pixel(std::vector<std::uint32_t>(300, 5));
  folder.write("in.raw", contents_of(folder / "in.raw") + "x");
  EXPECT_EQ(values<std::uint8_t>("frames --bins 1 --dtype uint8"),
            (std::vector<std::uint8_t>{255, 0}));
  EXPECT_TRUE(mentions(last.err, "left out 45 events where a count saturates"));
  EXPECT_TRUE(mentions(last.err, "in.raw: the file was cut short"));
  record_one_pixel(std::vector<std::uint32_t>(2050, 5));
  values<char>("frames --bins 1 --dtype float16");
  EXPECT_TRUE(mentions(last.err, "left out 2 events where a count saturates"));
}

TEST_F(recording_commands, name_the_flag_that_raises_a_limit) {
  const std::string command = "frames in.raw -o a.npy --window 1us ";
  EXPECT_TRUE(refuses(1, command + "--max-gap 499us", "--max-gap is 499 us"));
  EXPECT_TRUE(refuses(1, command + "--max-windows 1000", "raise --max-windows"));
  EXPECT_TRUE(
      refuses(1, command + "--max-output 8kB", "8000; ask for less, or raise --max-output"));
  EXPECT_EQ(run(command + "--max-gap 0.5ms --max-windows 1001 --max-output 8KiB").status, 0);
}

TEST_F(recording_commands, write_to_standard_output_in_place) {
  values<float>("voxel --bins 2");
  const std::string file = contents_of(folder / "out.npy");
  EXPECT_EQ(shell("densefold voxel in.raw --bins 2 -o - | cat").out, file);
  EXPECT_EQ(shell("echo a; densefold voxel in.raw --bins 2 -o /dev/stdout; echo b").out,
            "a\n" + file + "b\n");
  EXPECT_EQ(run("voxel in.raw --bins 2 -o /dev/null --png /dev/null").status, 0);
  EXPECT_TRUE(std::filesystem::is_character_file("/dev/null"));
}

TEST_F(recording_commands, keep_the_old_output_when_they_fail) {
  folder.write("out.npy", "old");
  const run_result result = shell("ulimit -f 1; densefold voxel in.raw --bins 999 -o out.npy");
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(mentions(result.err, "cannot write out.npy"));
  folder.write("text.raw", "1 2 3 4\n");
  EXPECT_TRUE(refuses(1, "convert text.raw -o out.npy", "--columns"));
  EXPECT_TRUE(refuses(1, "convert absent.raw -o out.npy", "No such file"));
  EXPECT_TRUE(refuses(1, "info in.raw > /dev/full", "standard output"));
  EXPECT_EQ(contents_of(folder / "out.npy"), "old");
  EXPECT_EQ(folder.listing(), "in.raw out.npy text.raw");
}

TEST_F(recording_commands, examples_run) {
  EXPECT_EQ(shell("densefold_quickstart").out,
            "hit 4, retained 1111000110\nvoxel grid (2, 1, 2): 1 0.75 0 -0.75\n");
  const run_result demo = shell("densefold_demo . in.raw");
  EXPECT_EQ(demo.status, 0) << demo.err;
  EXPECT_TRUE(mentions(demo.out, "the first 12 chunks"));
  EXPECT_EQ(folder.listing(),
            "frames.npy frames.png in.raw surface.npy surface.png voxel.npy voxel.png");
}

}  // namespace
}  // namespace densefold::test

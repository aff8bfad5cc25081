// What the commands do because they stream: pipes, bounded memory, progress and interruption.

#include <sys/socket.h>

#include <csignal>

#include "base/file_descriptor.hpp"
#include "cli/program.hpp"

namespace densefold::test {
namespace {

class streaming_commands : public program_test {
 protected:
  streaming_commands() { record({{1000, 0, 0, 1}, {1250, 1, 0, 1}, {2000, 0, 0, 0}}, ""); }

  /// An EVT3 file of `millions` times 1.2 million events, all at time 0.
  void record_burst(int millions) const {
    std::vector<std::uint16_t> words;
    for (int i = 0; i < 100'000; ++i) words.insert(words.end(), {0x3000, 0x4FFF});
    std::ofstream file(folder / "in.raw", std::ios::binary);
    file << "% evt 3.0\n% geometry 12x1\n% end\n" << evt3({0x8000, 0x0000});
    for (const std::string block = evt3(words); millions > 0; --millions) file << block;
  }

  /// The most memory that a command had, in KiB.
  long peak_kib(const std::string& arguments) const {
    const run_result result = shell("/usr/bin/time -f %M -o peak densefold " + arguments);
    EXPECT_EQ(result.status, 0) << result.err;
    return std::stol(contents_of(folder / "peak"));
  }
};

TEST_F(streaming_commands, give_the_same_file_through_pipes) {
  for (const std::string command :
       {"frames --window 300us --sensor 2x1", "frames --count-bins 2",
        "voxel --bins 3 --sensor 2x1", "surface --window 1ms --tau 1ms --png p.png", "convert",
        "histogram --bins 2 --window 300us --hot-pixels 1kHz", "voxel --bins 2 --refractory 1ms",
        "convert --denoise 1ms"}) {
    SCOPED_TRACE(command);
    ASSERT_EQ(run(command + " in.raw -o file.npy").status, 0);
    const std::string expected = contents_of(folder / "file.npy");
    EXPECT_EQ(shell("cat in.raw | densefold " + command + " - -o - | cat").out, expected);
    EXPECT_EQ(shell("cat in.raw | densefold " + command + " - -o -").out, expected);
    EXPECT_EQ(shell("echo a > b; densefold " + command + " in.raw -o - >> b; cat b").out,
              "a\n" + expected);
  }
  EXPECT_TRUE(mentions(shell("cat in.raw | TMPDIR=absent densefold voxel - --bins 2 -o a.npy").err,
                       "set TMPDIR"));
}

TEST_F(streaming_commands, give_the_number_of_windows_in_the_header) {
  run("frames in.raw --window 100us -o out.npy");
  EXPECT_TRUE(mentions(contents_of(folder / "out.npy"), "'shape': (11, 2, 1, 2, )"));
}

TEST_F(streaming_commands, leave_nothing_that_loads_when_they_fail) {
  EXPECT_TRUE(refuses(1, "voxel in.raw --bins 2 -o a.npy --png /dev/full", "/dev/full"));
  record({{0, 0, 0, 1}, {500'000, 0, 0, 1}, {100, 0, 0, 1}});
  const run_result cut = run("frames in.raw --window 100ms -o -");
  EXPECT_EQ(cut.status, 1);
  EXPECT_FALSE(cut.out.empty());
  EXPECT_FALSE(mentions(cut.out, "NUMPY"));
}

TEST_F(streaming_commands, tell_what_they_left_out_though_they_stop_early) {
  record_burst(6);
  const run_result result =
      run("frames in.raw --window 1s --start -2s --end 0us --max-backstep 0us -o a.npy");
  EXPECT_TRUE(mentions(result.err, "left out at least"));
  EXPECT_TRUE(mentions(result.err, "runs from 0us"));
  EXPECT_TRUE(mentions(result.out, "from the first"));
}

TEST_F(streaming_commands, read_standard_input_that_is_a_socket) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  ASSERT_TRUE(detail::write_all(ends[1], contents_of(folder / "in.raw")));
  ::close(ends[1]);
  const run_result result = shell("bash -c 'densefold info - <&" + std::to_string(ends[0]) + "'");
  ::close(ends[0]);
  EXPECT_TRUE(mentions(result.out, "count         3\n")) << result.err;
}

TEST_F(streaming_commands, convert_a_stretch_of_time) {
  EXPECT_EQ(run("convert in.raw --start 1.25ms --end 2ms -o a.npy").out, "a.npy: 1 event\n");
  EXPECT_TRUE(npy_data(contents_of(folder / "a.npy")).starts_with(bytes_of<std::int64_t>({1250})));
  EXPECT_TRUE(mentions(run("convert in.raw --start 1s -o a.npy").err, "no events from --start"));
  EXPECT_TRUE(refuses(2, "convert in.raw --start 1s --end 1ms -o b.npy", "before --start"));
}

TEST_F(streaming_commands, refuse_a_vast_output_before_writing_much_of_it) {
  record({{0, 0, 0, 1}, {900'000, 0, 0, 1}}, "% geometry 1280x720\n");
  const run_result result = shell("ulimit -f 1; densefold frames in.raw --window 1us -o a.npy");
  EXPECT_TRUE(mentions(result.err, "would take 3317763686400 bytes, past the limit of 8589934592"));
  EXPECT_TRUE(
      mentions(shell("cat in.raw | densefold frames - --window 1us --max-output 10MB -o a.npy").err,
               "at least 11059200 bytes"));
  EXPECT_EQ(folder.listing(), "in.raw");
}

TEST_F(streaming_commands, need_no_more_memory_for_more_events) {
  const std::string command = "frames in.raw --count 1000000 --dtype int32 -o out.npy";
  record_burst(6);
  const long few = peak_kib(command);
  record_burst(24);  // As a table, 280 MB more.
  EXPECT_LT(peak_kib(command), few + 16'000);
}

TEST_F(streaming_commands, keep_no_events_waiting_for_a_step_back_that_the_file_does_not_have) {
  const std::string command =
      "frames in.raw --window 1s --dtype int32 --refractory 1us -o out.npy --max-backstep ";
  record_burst(6);  // Over 90 MB, if they all waited.
  const long with_none_allowed = peak_kib(command + "0us");
  EXPECT_LT(peak_kib(command + "none"), with_none_allowed + 45'000);
}

TEST_F(streaming_commands, show_progress_on_a_terminal_only) {
  const std::string command = "densefold voxel in.raw --sensor 2x1 --bins 2 -o out.npy";
  const std::string screen = shell("script --quiet --command '" + command + "' /dev/null").out;
  for (const char* part :
       {"first pass [", "100%", "M events/s", "0:00 left", "\r\x1B[Kout.npy: "}) {
    EXPECT_TRUE(mentions(screen, part));
  }
  EXPECT_EQ(shell(command).err, "");
}

TEST_F(streaming_commands, leave_nothing_when_interrupted) {
  record_burst(8);
  // Once `cat` is done, the command has written windows and is waiting for more.
  const run_result result = shell(
      "mkfifo pipe; densefold frames pipe --count 1000 -o out.npy & "
      "exec 3>pipe; cat in.raw >&3; kill $!; wait $!");
  EXPECT_EQ(result.status, 128 + SIGTERM);
  EXPECT_EQ(folder.listing(), "in.raw pipe");
}

}  // namespace
}  // namespace densefold::test

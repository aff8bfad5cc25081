// tests/python has the rest. These are here to run under the sanitizers too.

#include "cli/program.hpp"

namespace densefold::test {
namespace {

using preprocess_command = program_test;

TEST_F(preprocess_command, writes_what_the_tensors_own_command_does) {
  std::vector<std::array<std::uint32_t, 4>> events(300'000);
  for (std::uint32_t i = 0; i < events.size(); ++i) events[i] = {i, i % 2, 0, i % 3 % 2};
  record(events);
  const std::string flags = " in.raw --bins 3 --window 7ms --sensor 2x1 --flip-left-right";
  const std::string job = "densefold preprocess -o out --representation voxel --threads 2" + flags;
  const run_result result =
      shell(job + " && " + job + " && " + job + " --format npy --overwrite && densefold voxel" +
            flags + " -o own.npy && cmp own.npy out/in/data.npy");
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  EXPECT_TRUE(mentions(result.out, "1 skipped"));
}

TEST_F(preprocess_command, takes_window_ends_from_labels) {
  record({{10, 0, 0, 1}, {90'000, 1, 0, 1}}, "% geometry 64x48\n");
  const std::string header =
      "{'descr': [('t', '<u4'), ('x', '|u1'), ('y', '|u1'), ('w', '|u1'), ('h', '|u1'), "
      "('class_id', '|u1')], 'fortran_order': False, 'shape': (1,)}\n";
  using namespace std::string_literals;
  folder.write("in_bbox.npy", "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header +
                                  "\xA1\x86\1\0\1\1\x20\x20\0"s);  // At 100,001 us.
  const run_result result = run("preprocess in.raw -o out --preset rvt-gen4");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_TRUE(mentions(result.out, "uint8 (2, 20, 24, 32)"));
  EXPECT_EQ(shell("test -s out/in/labels_v2/labels.npz").status, 0);
}

}  // namespace
}  // namespace densefold::test

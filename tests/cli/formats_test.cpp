#include "cli/program.hpp"

namespace densefold::test {
namespace {

using format_commands = program_test;

TEST_F(format_commands, convert_writes_csv_that_reads_back) {
  record({{5, 1, 0, 1}, {70, 0, 0, 0}});
  const std::string csv = "t,x,y,p\n5,1,0,1\n70,0,0,0\n";
  ASSERT_EQ(run("convert in.raw -o a.csv").status, 0);
  EXPECT_EQ(contents_of(folder / "a.csv"), csv);
  EXPECT_EQ(shell("cat a.csv | densefold convert - -o - | densefold convert - -o - --to csv").out,
            csv);
}

TEST_F(format_commands, flags_settle_what_a_file_leaves_open) {
  folder.write("a.txt", "10 5 30 1\n20 2 70 0\n");
  EXPECT_TRUE(refuses(1, "convert a.txt -o a.csv", "give it with --columns"));
  EXPECT_TRUE(refuses(2, "info a.txt --columns t,x", "--columns is \"t,x\""));
  const std::string flags = " --columns x,y,t,p --time-unit ms";
  EXPECT_EQ(run("convert a.txt -o - --to csv" + flags).out,
            "t,x,y,p\n30000,10,5,1\n70000,20,2,0\n");
  const run_result frames = run("frames a.txt --window 30ms -o a.npy --report" + flags);
  EXPECT_TRUE(mentions(frames.out, "[2,2,6,21]"));
  EXPECT_TRUE(mentions(frames.err, "inferred 21x6"));
  EXPECT_EQ(run("info a.txt --sensor 32x8" + flags).err, "");
}

}  // namespace
}  // namespace densefold::test

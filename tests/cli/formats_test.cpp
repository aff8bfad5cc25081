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

TEST_F(format_commands, convert_writes_hdf5_and_evt3_with_the_size_and_the_triggers) {
  folder.write("a.raw", "% evt 3.0\n% geometry 30x20\n% end\n" +
                            evt3({0x8000, 0x6005, 0xA101, 0x0001, 0x2802, 0x6009, 0xA100}));
  const run_result chain = shell(
      "densefold convert a.raw -o b.h5 && densefold convert b.h5 -o c.raw && "
      "densefold convert c.raw -o d --to hdf5 --end 9us");
  EXPECT_EQ(chain.err, "");
  EXPECT_EQ(run("convert d -o - --to csv").out, "t,x,y,p\n5,2,1,1\n");
  EXPECT_TRUE(mentions(run("info c.raw --json").out, R"("triggers":2)"));
  const std::string figures = run("info d --json").out;
  EXPECT_TRUE(mentions(figures, R"("format":"hdf5","width":30,"height":20)"));
  EXPECT_TRUE(mentions(figures, R"("triggers":1)"));
  EXPECT_TRUE(refuses(1, "convert a.raw -o - --to hdf5", "HDF5 needs a file"));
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

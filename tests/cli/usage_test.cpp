#include "cli/program.hpp"
#include "densefold/context.hpp"

namespace densefold::test {
namespace {

using usage = program_test;

TEST_F(usage, version_and_help_go_to_standard_output) {
  EXPECT_EQ(run("--version").out, "densefold " + std::string(version()) + "\n");
  const std::string overview = run("--help").out;
  for (const std::string name :
       {"backends", "info", "video", "convert", "voxel", "frames", "surface", "histogram",
        "density", "tore", "bina-rep", "hats", "fold", "bench"}) {
    EXPECT_TRUE(mentions(overview, "  " + name + " "));
    const run_result help = run(name + " --help");
    EXPECT_EQ(help.status, 0);
    EXPECT_TRUE(mentions(help.out, "densefold " + name));
  }
  const run_result bare = run("");
  EXPECT_EQ(bare.status, 2);
  EXPECT_EQ(bare.err, overview);
}

TEST_F(usage, backends_are_listed) {
  EXPECT_TRUE(mentions(run("backends").out, "reference          available"));
  const std::string json = run("backends --json").out;
  EXPECT_TRUE(mentions(json, R"({"name":"cpu","available":true,"detail":")"));
  EXPECT_TRUE(mentions(json, R"({"name":"cuda","available":)"));
  EXPECT_TRUE(refuses(1, "fold - --backend cuda:99", "cuda"));
}

// The input does not exist, so each of these is shown to be caught before it is read.
TEST_F(usage, mistakes_are_caught_first) {
  const std::string frames = "frames absent.raw -o a.npy ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"voxl absent.raw", "unknown subcommand \"voxl\""},
      {"info", "FILE is required"},
      {"info absent.raw --jsn", "--jsn"},
      {"convert absent.raw", "--output is required"},
      {"convert absent.raw -o a.mat", "the name of a .npy or .csv or .h5"},
      {"convert absent.raw -o a.csv --to npy", "the name of a .npy file"},
      {"voxel absent.raw -o a.npy", "--bins is required"},
      {"voxel absent.raw -o a.npy --bins 2 --dtype int16", "--dtype is int16"},
      {"surface absent.raw -o a.npy --window 1ms", "--tau is required"},
      {"surface absent.raw -o a.npy --tau 1ms", "exactly one of --bins, --window"},
      {"surface absent.raw -o a.npy --window 1ms --tau 20", "--tau: 20 needs a unit"},
      {frames, "exactly one of --bins"},
      {frames + "--bins 2 --count 5", "exactly one of --bins"},
      {"histogram absent.raw -o a.npy --bins 2 --dtype uint8", "--dtype"},
      {"histogram absent.raw -o a.npy --bins 2 --window 1ms --count 5", "only one of --window"},
      {"histogram absent.raw -o a.npy --bins 2 --window 1.5us", "whole microseconds"},
      {"histogram absent.raw -o a.npy --bins 2 --overlap 0.5", "--overlap needs --window"},
      {"density absent.raw -o a.npy --bins 2 --count 5 --overlap 5", "less than a window"},
      {"density absent.raw -o a.npy --bins 63", "bins is 63"},
      {"density absent.raw -o a.npy --bins 0", "from 1 to 62"},
      {"histogram absent.raw -o a.npy --cutoff 256", "from 1 to 255"},
      {frames + "--count-bins 2 --overlap 2", "with --count-bins it is a fraction"},
      {"tore absent.raw -o a.npy --depth 2 --window 2ms --overlap 1ms", "does not apply"},
      {"tore absent.raw -o a.npy --depth 2 --count 2 --partial drop", "does not apply"},
      {"hats absent.raw -o a.npy --patch 4", "--patch is 4"},
      {frames + "--bins 2 --crop 4x4+1", "WIDTHxHEIGHT+X+Y"},
      {frames + "--bins 2 --downsample 2", "at most 1"},
      {frames + "--bins 2 --hot-pixels 1ms", "2kHz"},
      {frames + "--bins 2 --denoise -1ms", "above 0"},
      {frames + "--bins 2 other.raw --png a.png", "only one recording"},
      {frames + "--bins 0", "--bins: got \"0\""},
      {frames + "--bins 2.5", "a whole number"},
      {frames + "--bins 99999999999999999999", "a whole number"},
      {frames + "--bins 2000000", "raise --max-windows"},
      {frames + "--window 50", "write 50us, 50ms or 50s"},
      {frames + "--window 0", "above 0"},
      {frames + "--window -1ms", "above 0"},
      {frames + "--window 1,5ms", "as in 1.5ms"},
      {frames + "--window nanms", "a number and a unit"},
      {frames + "--window 1e30s", "at most"},
      {frames + "--window 1ms --overlap 0.5", "--overlap: 0.5 needs a unit"},
      {frames + "--window 1ms --overlap 1ms", "less than --window (1000 us)"},
      {frames + "--bins 2 --overlap 1ms", "without a unit"},
      {frames + "--count 5 --start 1s", "--start and --end apply only"},
      {frames + "--bins 2 --start 2s --end 1s", "--end (1000000 us) is before --start"},
      {frames + "--bins 2 --start 1.5us", "whole microseconds"},
      {frames + "--bins 2 --sensor 640", "WIDTHxHEIGHT"},
      {frames + "--bins 2 --sensor 65537x2", "WIDTHxHEIGHT"},
      {frames + "--bins 2 --sensor 60000x60000", "2^26 pixels"},
      {frames + "--bins 2 --dtype half", "unknown type"},
      {frames + "--bins 2 --convention other", "one of densefold, tonic"},
      {frames + "--bins 2 --time-jump fix", "one of error, drop, restart, sort"},
      {frames + "--bins 2 --max-gap -1s", "0 or more"},
      {frames + "--bins 2 --max-output lots", "16GiB"},
      {frames + "--bins 2 --backend gpu", "unknown backend"},
      {frames + "--bins 2 --backend noop", "computes nothing"},
      {frames + "--bins 2 --threads -1", "--threads"},
      {frames + "--bins 2 --threads 99999", "--threads is 99999"},
      {"frames absent.raw --bins 2 -o a --png ./a", "the same file"},
      {"frames absent.raw --bins 2 -o - --report", "--report needs standard output"},
      {"frames absent.raw --bins 2 -o .", "is a folder"}};
  for (const auto& [arguments, phrase] : cases) EXPECT_TRUE(refuses(2, arguments, phrase));
  EXPECT_TRUE(refuses(1, frames + "--bins 2 --png no/a.png", "cannot write no/a.png"));
}

TEST_F(usage, the_input_is_never_an_output) {
  record({{0, 0, 0, 1}});
  const std::string before = contents_of(folder / "in.raw");
  std::filesystem::create_symlink("in.raw", folder / "soft");
  std::filesystem::create_hard_link(folder / "in.raw", folder / "hard");
  EXPECT_TRUE(refuses(2, "convert soft -o ./soft", "is the input"));
  EXPECT_TRUE(refuses(2, "convert in.raw -o hard", "is the input"));
  EXPECT_TRUE(refuses(2, "convert - -o soft < in.raw", "is the input"));
  EXPECT_TRUE(refuses(2, "voxel in.raw --bins 1 -o a.npy --png soft", "--png soft is the input"));
  EXPECT_EQ(contents_of(folder / "in.raw"), before);
}

}  // namespace
}  // namespace densefold::test

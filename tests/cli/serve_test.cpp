#include "cli/program.hpp"

namespace densefold::test {
namespace {

using serve_command = program_test;

TEST_F(serve_command, serves_other_commands_until_sigterm) {
  record({{0, 0, 0, 1}, {25, 1, 0, 1}, {100, 1, 0, 0}});
  const run_result result = shell(R"(
    set -e
    mkfifo said
    densefold serve --socket s 2>said & server=$!
    trap 'kill -9 $server' EXIT
    head -n 1 said
    for backend in cpu unix:s runner:cpu; do
      densefold voxel in.raw --bins 2 --backend $backend -o $backend.npy
      cmp cpu.npy $backend.npy
    done
    densefold bench noop --backend unix:s --iters 3 --json
    densefold serve --socket s || echo "second: $?"
    kill $server
    wait $server
    trap - EXIT
    test ! -e s)");
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  EXPECT_TRUE(mentions(result.out, "serving at unix:s"));
  EXPECT_TRUE(mentions(result.out, "remote:cpu"));
  EXPECT_TRUE(mentions(result.out, "second: 1"));
}

TEST_F(serve_command, says_what_is_wrong) {
  record({{0, 0, 0, 1}});
  EXPECT_TRUE(refuses(2, "serve", "--socket"));
  EXPECT_TRUE(refuses(2, "serve --socket s --backend unix:t", "itself in another process"));
  EXPECT_TRUE(refuses(2, "serve --socket s --max-clients 0", "--max-clients"));
  EXPECT_TRUE(refuses(1, "serve --socket in.raw", "not a socket"));
  EXPECT_TRUE(refuses(1, "frames in.raw --bins 1 -o a.npy --backend unix:none", "none"));
  EXPECT_TRUE(refuses(1, "frames in.raw --bins 1 -o a.npy --backend runner:none", "runner.toml"));
}

TEST_F(serve_command, backends_lists_runners_and_why_one_is_rejected) {
  folder.write("runner.toml", "name = 'old'\nversion = '1'\ninterface_version = 0\n");
  const run_result result = shell("DENSEFOLD_RUNNER_DIR=$PWD densefold backends");
  EXPECT_TRUE(mentions(result.out, "runner:cpu@"));
  EXPECT_TRUE(mentions(result.out, "its interface_version is 0, and ours is 2"));
}

}  // namespace
}  // namespace densefold::test

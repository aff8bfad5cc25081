// A GPU behind a server. The emulator is this process's, and so the server is on a thread.

#include "cuda_emulator/control.hpp"
#include "events/oracle.hpp"
#include "remote/running_server.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

class served_gpu : public ::testing::Test {
 protected:
  void SetUp() override { cuda_emulator::reset(); }
  void TearDown() override { cuda_emulator::reset(); }

  values grid_from(context& ctx) const { return values_of(voxel_grid(ctx, input, options)); }

  random_source random{1};
  const stream input = random_stream(random, {{40, 30}, 3000});
  const events::voxel_options options{.sensor = {40, 30}, .bins = 3};
  const values expected = oracle::compute(input, options);
};

TEST_F(served_gpu, a_refused_launch_fails_one_call) {
  const running_server server({.backend = "cuda"});
  context ctx = context::open(server.name);
  cuda_emulator::reset({.refused_launch = 0});
  EXPECT_TRUE(fails_with<backend_error>({"cuda"}, [&] { grid_from(ctx); }));
  EXPECT_EQ(grid_from(ctx), expected);
  EXPECT_EQ(ctx.last_report().backend, "remote:cuda");
  EXPECT_GT(ctx.last_report().costs.launches, 0);
}

TEST_F(served_gpu, reports_what_it_spilled) {
  const running_server server({.backend = "cuda", .context = {.budget_bytes = 64 << 10}});
  context ctx = context::open(server.name);
  // One plane of this sensor is larger than the budget.
  voxel_grid(ctx, input, {.sensor = {320, 240}, .bins = 3});
  EXPECT_GT(ctx.last_report().costs.spilled_bytes, 0);
}

TEST_F(served_gpu, a_sticky_error_ends_the_server_and_the_client_goes_on_with_the_next) {
  running_server server({.backend = "cuda"});
  context ctx = context::open(server.name);
  cuda_emulator::reset({.faulting_launch = 0});
  EXPECT_TRUE(fails_with<backend_error>({"cuda"}, [&] { grid_from(ctx); }));
  EXPECT_TRUE(fails_with<backend_error>({"must be started again"}, [&] { server.end.get(); }));

  cuda_emulator::reset();
  const running_server next({.backend = "cuda"}, server.path);
  EXPECT_EQ(grid_from(ctx), expected);
}

}  // namespace
}  // namespace densefold::test

// Worked examples of the default definitions.

#include "densefold/events.hpp"
#include "support/backends.hpp"

namespace densefold::test {
namespace {

using event_definitions = backend_test;
DENSEFOLD_ON_EVERY_BACKEND(event_definitions);

TEST_P(event_definitions, a_voxel_grid_shares_each_event_between_two_bins) {
  const events::table stream{{0, 10, 75, 100}, {0, 1, 1, 0}, {0, 0, 0, 0}, {1, 1, 0, 0}};
  const tensor grid = events::voxel_grid(ctx(), stream, {.sensor = {2, 1}, .bins = 3});
  EXPECT_EQ(grid.shape(), (extents{3, 1, 2}));
  const auto values = grid.values<float>();
  EXPECT_EQ(std::vector(values.begin(), values.end()),
            (std::vector<float>{1, 0.8F, 0, -0.3F, -1, -0.5F}));
}

}  // namespace
}  // namespace densefold::test

#include <densefold/densefold.hpp>
#include <iostream>

int main() {
  namespace df = densefold;
  auto ctx = df::context::open("auto");

  // Five chunks, cached for a full-attention group (11110) and one with a window of 2 (00111).
  const df::bitmap::shape request{
      .num_chunks = 5, .windows = {-1, 2}, .layout = df::bitmap::layout::group_major};
  const auto found = df::bitmap::bits::from_string("1111000111");
  const auto [hit, retained] = df::bitmap::fold_unfold(ctx, found, request);
  std::cout << "hit " << hit << ", retained " << to_string(retained) << '\n';

  // Three events on a sensor of 2x1 pixels.
  const df::events::table events{.t = {0, 25, 100}, .x = {0, 1, 1}, .y = {0, 0, 0}, .p = {1, 1, 0}};
  const auto grid = df::events::voxel_grid(ctx, events, {.sensor = {2, 1}, .bins = 2});
  std::cout << "voxel grid " << to_string(grid.shape()) << ':';
  for (const float value : grid.values<float>()) std::cout << ' ' << value;
  std::cout << '\n';
}

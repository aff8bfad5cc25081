#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "densefold/events/representation.hpp"
#include "densefold/io/write.hpp"

namespace densefold::cli {

/// How a tensor's cells become the slices that a `png_writer` draws.
struct picture_layout {
  extents slice{};
  /// So many cells in a row make so many slices.
  std::uint64_t group_cells = 0;
  std::uint64_t group_slices = 1;
  /// Finds a cell of slice `k`. Unset if a group is a slice as it stands.
  std::function<float(std::span<const float> group, std::uint64_t k, std::uint64_t cell)> pick{};
};

/// Draws any representation, a window at a time.
class tensor_picture {
 public:
  tensor_picture(std::filesystem::path path, const events::representation& what,
                 const extents& window_shape);

  /// Must come first.
  void expect(std::uint64_t num_windows);
  void append(const tensor_view& window);
  void commit();

 private:
  void draw_group();
  io::png_writer& writer() { return *writer_; }  // NOLINT(bugprone-unchecked-optional-access)

  std::filesystem::path path_;
  picture_layout layout_;
  std::uint64_t window_cells_;
  std::optional<io::png_writer> writer_;
  std::vector<float> group_;
};

}  // namespace densefold::cli

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "densefold/io/write.hpp"
#include "events/representations/descriptor.hpp"

namespace densefold::cli {

/// Draws any representation, a window at a time.
class tensor_picture {
 public:
  tensor_picture(std::filesystem::path path, const events::representation& what,
                 const extents& window_shape);

  /// Must be called before the first `append`.
  void expect(std::uint64_t num_windows);
  void append(const tensor_view& window);
  void commit();

 private:
  void draw_group();
  io::png_writer& writer() { return *writer_; }  // NOLINT(bugprone-unchecked-optional-access)

  std::filesystem::path path_;
  detail::picture_layout layout_;
  std::uint64_t window_cells_;
  std::optional<io::png_writer> writer_;
  std::vector<float> group_;
};

}  // namespace densefold::cli

#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "events/representations/descriptor.hpp"
#include "io/write/painter.hpp"

// Exported for the command and for Python, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail {

/// The height and width of a tensor: those of its sensor, after any transform.
events::sensor_size output_size_of(const events::representation& what);
picture_layout layout_of(const events::representation& what);

/// Turns a tensor, which may come in parts, into the slices that are drawn.
class slice_splitter {
 public:
  explicit slice_splitter(picture_layout layout) : layout_(std::move(layout)) {}

  const extents& slice_shape() const { return layout_.slice; }
  /// Gives `use` each slice that these cells complete.
  void split(const tensor_view& part, const std::function<void(const tensor_view&)>& use);

 private:
  picture_layout layout_;
  std::vector<float> group_;
};

/// Draws any representation, a part at a time.
class tensor_picture {
 public:
  /// `num_cells` is the size of the whole tensor. Throws `argument_error` unless it fits the
  /// layout.
  tensor_picture(const picture_layout& layout, std::uint64_t num_cells);

  void append(const tensor_view& part);
  picture finish() const { return painter_.finish(); }

 private:
  slice_splitter splitter_;
  painter painter_;
};

}  // namespace densefold::detail
#pragma GCC visibility pop

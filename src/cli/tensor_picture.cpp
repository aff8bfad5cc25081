#include "cli/tensor_picture.hpp"

#include <algorithm>

#include "base/types.hpp"

namespace densefold::cli {
namespace {

using cells = std::span<const float>;

/// Slices are the last `rank` axes.
picture_layout plain_layout(const extents& window, std::size_t rank) {
  const extents slice(std::span(window.end() - rank, rank));
  return {slice, slice.num_elements()};
}

/// Each bin's OFF plane, with its ON plane.
picture_layout histogram_layout(std::uint64_t bins, events::sensor_size size) {
  const std::uint64_t pixels = size.width * size.height;
  return {{2, size.height, size.width},
          2 * bins * pixels,
          bins,
          [=](cells group, std::uint64_t bin, std::uint64_t cell) {
            return group[(cell / pixels * bins + bin) * pixels + cell % pixels];
          }};
}

/// The newest event of each polarity, the brighter the younger.
picture_layout tore_layout(std::uint64_t depth, events::sensor_size size) {
  const std::uint64_t pixels = size.width * size.height;
  constexpr float nearly_oldest = 10.4F;
  return {{2, size.height, size.width},
          2 * depth * pixels,
          1,
          [=](cells group, std::uint64_t, std::uint64_t cell) {
            const float age = group[(1 - cell / pixels) * depth * pixels + cell % pixels];
            return std::max(nearly_oldest - age, 0.0F);
          }};
}

/// Each patch in its cell's place.
picture_layout hats_layout(const events::hats_options& options, events::sensor_size size) {
  const std::int64_t side = options.patch_size;
  const std::int64_t across = (size.width + options.cell_size - 1) / options.cell_size;
  const std::int64_t down = (size.height + options.cell_size - 1) / options.cell_size;
  const extents slice{2, down * side, across * side};
  return {slice, slice.num_elements(), 1, [=](cells group, std::uint64_t, std::uint64_t cell) {
            const std::uint64_t x = cell % slice[2];
            const std::uint64_t y = cell / slice[2] % slice[1];
            const std::uint64_t patch =
                2 * (y / side * across + x / side) + cell / slice[2] / slice[1];
            return group[(patch * side + y % side) * side + x % side];
          }};
}

picture_layout layout_of(const events::representation& what, const extents& window) {
  using namespace events;
  const sensor_size size = std::visit(
      [](const auto& options) {
        const sensor_size left = options.transform.output_size();
        return left.width != 0 ? left : options.sensor;
      },
      what);
  if (const auto* options = std::get_if<histogram_options>(&what)) {
    return histogram_layout(options->bins, size);
  }
  if (const auto* options = std::get_if<tore_options>(&what))
    return tore_layout(options->depth, size);
  if (const auto* options = std::get_if<hats_options>(&what)) return hats_layout(*options, size);
  const bool is_signed =
      std::holds_alternative<voxel_options>(what) || std::holds_alternative<density_options>(what);
  return plain_layout(window, is_signed ? 2 : 3);
}

}  // namespace

tensor_picture::tensor_picture(std::filesystem::path path, const events::representation& what,
                               const extents& window_shape)
    : path_(std::move(path)),
      layout_(layout_of(what, window_shape)),
      window_cells_(window_shape.num_elements()) {}

void tensor_picture::expect(std::uint64_t num_windows) {
  writer_.emplace(path_, layout_.slice,
                  num_windows * window_cells_ / layout_.group_cells * layout_.group_slices);
}

void tensor_picture::append(const tensor_view& window) {
  if (!layout_.pick) {
    tensor_view slice{window.data, layout_.slice, window.dtype};
    for (std::uint64_t at = 0; at < window.size_bytes(); at += slice.size_bytes()) {
      slice.data = static_cast<const std::byte*>(window.data) + at;
      writer().append(slice);
    }
    return;
  }
  detail::visit_output(window.dtype, [&]<class T>(T) {
    for (const T value : std::span(static_cast<const T*>(window.data), window_cells_)) {
      group_.push_back(static_cast<float>(value));
      if (group_.size() == layout_.group_cells) draw_group();
    }
  });
}

void tensor_picture::draw_group() {
  std::vector<float> slice(layout_.slice.num_elements());
  for (std::uint64_t k = 0; k < layout_.group_slices; ++k) {
    for (std::uint64_t cell = 0; cell < slice.size(); ++cell) {
      slice[cell] = layout_.pick(group_, k, cell);
    }
    writer().append({slice.data(), layout_.slice});
  }
  group_.clear();
}

void tensor_picture::commit() { writer().commit(); }

}  // namespace densefold::cli

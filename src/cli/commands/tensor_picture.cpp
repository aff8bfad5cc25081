#include "cli/commands/tensor_picture.hpp"

#include <algorithm>

#include "base/types.hpp"

namespace densefold::cli {
namespace {

detail::picture_layout layout_of(const events::representation& what) {
  const auto shared = detail::shared_in(what);
  const events::sensor_size transformed = shared.transform.output_size();
  return detail::descriptor_of(what).picture(what,
                                             transformed.width != 0 ? transformed : shared.sensor);
}

}  // namespace

tensor_picture::tensor_picture(std::filesystem::path path, const events::representation& what,
                               const extents& window_shape)
    : path_(std::move(path)),
      layout_(layout_of(what)),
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

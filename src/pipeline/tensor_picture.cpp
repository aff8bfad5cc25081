#include "pipeline/tensor_picture.hpp"

#include "base/errors.hpp"
#include "base/types.hpp"

namespace densefold::detail {
namespace {

std::uint64_t count_slices(const picture_layout& layout, std::uint64_t num_cells) {
  if (layout.group_cells == 0 || num_cells % layout.group_cells != 0) {
    fail<argument_error>("the tensor has ", num_cells,
                         " cells; the representation's options call for a multiple of ",
                         layout.group_cells);
  }
  return num_cells / layout.group_cells * layout.group_slices;
}

}  // namespace

events::sensor_size output_size_of(const events::representation& what) {
  const auto shared = shared_in(what);
  const events::sensor_size transformed = shared.transform.output_size();
  return transformed.width != 0 ? transformed : shared.sensor;
}

picture_layout layout_of(const events::representation& what) {
  return descriptor_of(what).picture(what, output_size_of(what));
}

void slice_splitter::split(const tensor_view& part,
                           const std::function<void(const tensor_view&)>& use) {
  if (!layout_.pick) {
    tensor_view slice{part.data, layout_.slice, part.dtype};
    for (std::uint64_t at = 0; at < part.size_bytes(); at += slice.size_bytes()) {
      slice.data = static_cast<const std::byte*>(part.data) + at;
      use(slice);
    }
    return;
  }
  const auto use_group = [&] {
    std::vector<float> slice(layout_.slice.num_elements());
    for (std::uint64_t k = 0; k < layout_.group_slices; ++k) {
      for (std::uint64_t cell = 0; cell < slice.size(); ++cell) {
        slice[cell] = layout_.pick(group_, k, cell);
      }
      use({slice.data(), layout_.slice});
    }
    group_.clear();
  };
  visit_output(part.dtype, [&]<class T>(T) {
    for (const T value : std::span(static_cast<const T*>(part.data), part.shape.num_elements())) {
      group_.push_back(static_cast<float>(value));
      if (group_.size() == layout_.group_cells) use_group();
    }
  });
}

tensor_picture::tensor_picture(const picture_layout& layout, std::uint64_t num_cells)
    : splitter_(layout), painter_(layout.slice, count_slices(layout, num_cells)) {}

void tensor_picture::append(const tensor_view& part) {
  splitter_.split(part, [this](const tensor_view& slice) { painter_.add(slice); });
}

}  // namespace densefold::detail

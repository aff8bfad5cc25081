// Pictures of tensors and of the event rate.

#include <nanobind/stl/filesystem.h>

#include "engine.hpp"
#include "pipeline/checks.hpp"
#include "pipeline/summary.hpp"
#include "pipeline/tensor_picture.hpp"

namespace densefold::python {
namespace {

using detail::picture;

picture draw_in(const detail::picture_layout& layout, const tensor_view& values) {
  const gil_released released;
  detail::tensor_picture drawing(layout, values.shape.num_elements());
  drawing.append(values);
  return drawing.finish();
}

picture draw_slices(const host_array& slices) {
  const tensor_view values = view_of(slices, "the tensor");
  return draw_in({values.shape.without_first()}, values);
}

picture draw_tensor(engine& owner, const recipe& what, const host_array& tensor) {
  detail::check_options(owner.ctx, what.options, {}, detail::shared_in(what.options).sensor);
  return draw_in(detail::layout_of(what.options), view_of(tensor, "the tensor"));
}

nb::bytes rgb_of(const picture& drawn) {
  return nb::bytes(drawn.pixels.data(), drawn.pixels.size() * sizeof(picture::rgb));
}

nb::bytes png_of(const picture& drawn) {
  const std::string encoded = detail::encode_png(drawn);
  return nb::bytes(encoded.data(), encoded.size());
}

}  // namespace

void bind_pictures(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<picture>(module, "Picture")
      .def_ro("width", &picture::width)
      .def_ro("height", &picture::height)
      .def("rgb", &rgb_of)
      .def("png", &png_of)
      .def(
          "save",
          [](const picture& self, const std::filesystem::path& path) {
            const gil_released released;
            detail::write_picture(path, self);
          },
          "path"_a);
  module.def("draw_slices", &draw_slices, "slices"_a);
  module.def("draw_tensor", &draw_tensor, "engine"_a, "recipe"_a, "tensor"_a);
  module.def("draw_rate", &detail::draw_rate, "summary"_a);
}

}  // namespace densefold::python

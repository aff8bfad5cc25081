// Binds transforms, filters and the search for hot pixels.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "densefold/events/hot_pixels.hpp"
#include "engine.hpp"

namespace densefold::python {
namespace {

using int_pair = std::pair<std::int32_t, std::int32_t>;

events::sensor_size to_size(int_pair size) { return {size.first, size.second}; }
int_pair to_pair(events::sensor_size size) { return {size.width, size.height}; }

bool is_long_filter(const engine& self, const borrowed_events& events) {
  return self.always_waits || has_many_events(events.view.size);
}

nb::list filter_columns(engine& self, const events::filter_options& options,
                        const borrowed_events& events) {
  events::filtered kept;
  {
    const gil_released released(is_long_filter(self, events));
    kept = events::filter(self.ctx, events.view, options);
  }
  return to_python(std::move(kept.events), self.device);
}

std::vector<int_pair> hot_pixels(engine& self, const events::filter_options& options,
                                 const borrowed_events& events, double max_rate_hz) {
  const gil_released released(is_long_filter(self, events));
  std::vector<int_pair> found;
  for (const auto [x, y] : events::find_hot_pixels(self.ctx, events.view,
                                                   {options.sensor, max_rate_hz, options.rules})) {
    found.emplace_back(x, y);
  }
  return found;
}

/// With no events, it flushes.
nb::list push_chunk(events::chunk_filter& self, engine& owner, const borrowed_events* events) {
  events::stored kept;
  {
    const gil_released released(events == nullptr || is_long_filter(owner, *events));
    const events::view borrowed =
        events != nullptr ? self.push(owner.ctx, events->view) : self.flush(owner.ctx);
    kept = events::copy_to(owner.ctx, borrowed, borrowed.memory);
  }
  return to_python(std::move(kept), owner.device);
}

void bind_transform(nb::module_& module) {
  using events::transform;
  using pixel_array = nb::ndarray<const std::int32_t, nb::c_contig, nb::device::cpu>;
  using mask_array = nb::ndarray<const std::uint8_t, nb::c_contig, nb::device::cpu>;
  nb::class_<transform>(module, "Transform")
      .def("__init__", [](transform* self, int_pair size) { new (self) transform(to_size(size)); })
      .def_prop_ro("input_size", [](const transform& self) { return to_pair(self.input_size()); })
      .def_prop_ro("output_size", [](const transform& self) { return to_pair(self.output_size()); })
      .def("crop",
           [](const transform& self, int_pair corner, int_pair size) {
             return self.crop({corner.first, corner.second}, to_size(size));
           })
      .def("center_crop",
           [](const transform& self, int_pair size) { return self.center_crop(to_size(size)); })
      .def("downsample", nb::overload_cast<double, double>(&transform::downsample, nb::const_))
      .def("scale", nb::overload_cast<double, double>(&transform::scale, nb::const_))
      .def("scale_to",
           [](const transform& self, int_pair size) { return self.scale(to_size(size)); })
      .def("downsample_to",
           [](const transform& self, int_pair size) { return self.downsample(to_size(size)); })
      .def("halve", &transform::halve)
      .def("flip_left_right", &transform::flip_left_right)
      .def("flip_up_down", &transform::flip_up_down)
      .def("flip_polarity", &transform::flip_polarity)
      .def("drop",
           [](const transform& self, const pixel_array& pairs) {
             return self.drop(
                 {reinterpret_cast<const events::pixel*>(pairs.data()), pairs.size() / 2});
           })
      .def("mask", [](const transform& self, const mask_array& is_kept) {
        return self.mask({is_kept.data(), is_kept.size()});
      });
}

}  // namespace

void bind_filters(nb::module_& module) {
  using namespace nb::literals;
  bind_transform(module);
  module.def("filter_columns", &filter_columns, "engine"_a, "filter"_a, "events"_a);
  module.def("hot_pixels", &hot_pixels, "engine"_a, "filter"_a, "events"_a, "max_rate_hz"_a);
  nb::class_<events::chunk_filter>(module, "ChunkFilter")
      .def(
          "__init__",
          [](events::chunk_filter* self, const events::filter_options& options, bool waits) {
            new (self) events::chunk_filter(
                options, waits ? events::late_events::wait : events::late_events::hold);
          },
          "filter"_a, "waits_for_late_events"_a)
      .def("push", &push_chunk, "engine"_a, "events"_a)
      .def("flush", [](events::chunk_filter& self,
                       engine& owner) { return push_chunk(self, owner, nullptr); })
      .def("reset", &events::chunk_filter::reset)
      .def(
          "report",
          [](const events::chunk_filter& self, const engine& owner) {
            return report{.backend = owner.ctx.last_report().backend, .events = self.tally()};
          },
          "The tally of all pushes.");
}

}  // namespace densefold::python

// Binds augments and their draws.

#include "densefold/events/augment.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include "bindings.hpp"

namespace densefold::python {
namespace {

using events::augment;
using events::draw;

template <class T, int Columns>
using table_of = nb::ndarray<T, nb::shape<-1, Columns>, nb::c_contig, nb::device::cpu>;

/// The rows of a table of floats, as the struct that has those members.
template <class Row, class Table>
std::span<Row> rows_of(const Table& table) {
  return {reinterpret_cast<Row*>(table.data()), table.shape(0)};
}

// In Python a draw is a dataclass of plain tuples, which crosses as the tuple of its fields.
using two_ints = std::tuple<std::int32_t, std::int32_t>;
using two_reals = std::tuple<double, double>;
using rectangle = std::tuple<std::int32_t, std::int32_t, std::int32_t, std::int32_t>;
using draw_fields =
    std::tuple<two_ints, std::uint64_t, double, std::tuple<two_reals, two_reals>,
               std::tuple<rectangle, rectangle>, double, double, double, std::int64_t, bool, bool,
               bool, two_ints, std::optional<rectangle>, double, double, double, two_ints>;

template <class Pair>
Pair pair_from(const auto& values) {
  return {std::get<0>(values), std::get<1>(values)};
}

events::region region_from(const rectangle& values) {
  const auto [x, y, width, height] = values;
  return {{x, y}, {width, height}};
}

auto tuple_from(const auto& pair) {
  const auto [first, second] = pair;
  return std::tuple(first, second);
}

rectangle tuple_from(const events::region& area) {
  return std::tuple_cat(tuple_from(area.corner), tuple_from(area.size));
}

draw draw_from(const draw_fields& fields) {
  const auto& [picture, key, drop, times, areas, time_scale, time_jitter_us, pixel_jitter, noise,
               left_right, up_down, polarity, shift, crop, degrees, zoom_in, zoom_out, corner] =
      fields;
  return {pair_from<events::sensor_size>(picture),
          key,
          drop,
          {pair_from<events::bounds>(std::get<0>(times)),
           pair_from<events::bounds>(std::get<1>(times))},
          {region_from(std::get<0>(areas)), region_from(std::get<1>(areas))},
          time_scale,
          time_jitter_us,
          pixel_jitter,
          noise,
          left_right,
          up_down,
          polarity,
          pair_from<events::pixel>(shift),
          crop ? std::optional(region_from(*crop)) : std::nullopt,
          degrees,
          zoom_in,
          zoom_out,
          pair_from<events::pixel>(corner)};
}

draw_fields fields_of(const draw& chosen) {
  const auto& [picture, key, drop, times, areas, time_scale, time_jitter_us, pixel_jitter, noise,
               left_right, up_down, polarity, shift, crop, degrees, zoom_in, zoom_out, corner] =
      chosen;
  return {tuple_from(picture),
          key,
          drop,
          {tuple_from(times[0]), tuple_from(times[1])},
          {tuple_from(areas[0]), tuple_from(areas[1])},
          time_scale,
          time_jitter_us,
          pixel_jitter,
          noise,
          left_right,
          up_down,
          polarity,
          tuple_from(shift),
          crop ? std::optional(tuple_from(*crop)) : std::nullopt,
          degrees,
          zoom_in,
          zoom_out,
          tuple_from(corner)};
}

void bind_draw(nb::module_& module) {
  nb::class_<draw>(module, "Draw")
      .def("__init__",
           [](draw* self, const draw_fields& fields) { new (self) draw(draw_from(fields)); })
      .def(
          "move_boxes",
          [](const draw& self, const table_of<float, 4>& boxes) {
            for (events::box& each : rows_of<events::box>(boxes)) {
              each = self.moved(each).value_or(events::box{});
            }
          },
          "In place. One that is lost gets no size.")
      .def("move_points",
           [](const draw& self, const table_of<float, 2>& points) {
             for (events::point& each : rows_of<events::point>(points)) each = self.moved(each);
           })
      .def("move_vectors",
           [](const draw& self, const table_of<float, 2>& vectors) {
             for (events::point& each : rows_of<events::point>(vectors)) {
               each = self.moved_vector(each);
             }
           })
      .def("find_sources", [](const draw& self,
                              const nb::ndarray<std::int32_t, nb::c_contig, nb::device::cpu>& out) {
        self.find_sources({out.data(), out.size()});
      });
}

}  // namespace

void bind_augment(nb::module_& module) {
  bind_draw(module);
  nb::class_<augment>(module, "Augment")
      .def(nb::init())
      .def("drop", &augment::drop)
      .def("drop_time", &augment::drop_time)
      .def("drop_area", &augment::drop_area)
      .def("event_drop", &augment::event_drop)
      .def("skew_time", &augment::skew_time)
      .def("jitter_time", &augment::jitter_time)
      .def("jitter_pixels", &augment::jitter_pixels)
      .def("noise", &augment::noise)
      .def("flip_left_right", &augment::flip_left_right)
      .def("flip_up_down", &augment::flip_up_down)
      .def("flip_polarity", &augment::flip_polarity)
      .def("shift", [](const augment& self, int x, int y) { return self.shift({x, y}); })
      .def("crop", [](const augment& self,
                      two_ints size) { return self.crop(pair_from<events::sensor_size>(size)); })
      .def("rotate", [](const augment& self, double least, double most,
                        double probability) { return self.rotate({least, most}, probability); })
      .def("zoom",
           [](const augment& self, double probability, two_reals in, two_reals out, double share) {
             return self.zoom(probability, pair_from<events::bounds>(in),
                              pair_from<events::bounds>(out), share);
           })
      .def("draw", [](const augment& self, const events::transform& steps, std::uint64_t seed,
                      std::uint64_t sample, const table_of<const float, 4>& boxes) {
        return fields_of(self.draw_for(steps, seed, sample, rows_of<const events::box>(boxes)));
      });
}

}  // namespace densefold::python

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>

#include "bindings.hpp"
#include "core/fail.hpp"
#include "densefold/events.hpp"
#include "recipe.hpp"

namespace densefold::python {
namespace {

using namespace events;

template <class Options, auto Compute, auto ComputeInto, auto Shape, auto Stream>
class recipe_of final : public recipe {
 public:
  tensor compute(context& ctx, const view& events) const override {
    return Compute(ctx, events, options());
  }
  void compute_into(context& ctx, const view& events, const tensor_view& out) const override {
    ComputeInto(ctx, events, options(), out);
  }
  extents shape(context& ctx, const view& events) const override {
    return Shape(ctx, events, options());
  }
  events::stream stream(const context& ctx) const override { return Stream(ctx, options()); }

  Options own;

 private:
  Options options() const {
    Options all = own;
    all.sensor = sensor;
    all.convention = convention;
    all.dtype = dtype;
    all.memory = memory;
    all.rules = rules;
    return all;
  }
};

template <class Options, class T>
struct option {
  option(const char* keyword, T Options::* field) : name(keyword), member(field) {}

  const char* name;
  T Options::* member;
};

/// Defines a function that takes a representation's own options, and returns its recipe.
template <auto... Calls, class Options, class... T>
void define_recipe(nb::module_& module, const char* name, option<Options, T>... options) {
  const auto make = [=](T... values) -> std::unique_ptr<recipe> {
    auto made = std::make_unique<recipe_of<Options, Calls...>>();
    ((made->own.*options.member = values), ...);
    return made;
  };
  module.def(name, make, nb::arg(options.name)...);
}

/// `names` are in the enumeration's order.
template <class Enum>
Enum parse_choice(std::string_view keyword, std::string_view chosen,
                  std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, chosen);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string expected;
  for (const std::string_view name : names) {
    expected += detail::concat(expected.empty() ? "" : " or ", '"', name, '"');
  }
  detail::fail<argument_error>(keyword, " is \"", chosen, "\"; expected ", expected);
}

void configure(recipe& self, std::int32_t width, std::int32_t height, std::string_view convention,
               std::optional<std::string_view> dtype, std::string_view outside_sensor,
               std::string_view time_jump, std::optional<std::int64_t> max_backstep_us,
               std::optional<std::int64_t> max_gap_us) {
  self.sensor = {width, height};
  self.convention =
      parse_choice<events::convention>("convention", convention, {"densefold", "tonic"});
  if (dtype) self.dtype = parse_dtype(*dtype);
  self.rules = {
      parse_choice<on_outside_sensor>("outside_sensor", outside_sensor, {"drop", "error"}),
      parse_choice<on_time_jump>("time_jump", time_jump, {"error", "drop", "restart"}),
      max_backstep_us.value_or(no_limit), max_gap_us.value_or(no_limit)};
}

}  // namespace

void bind_representations(nb::module_& module) {
  using namespace nb::literals;
  module.attr("MAX_BACKSTEP_US") = input_rules{}.max_backstep_us;
  module.attr("MAX_GAP_US") = input_rules{}.max_gap_us;
  nb::class_<recipe>(module, "Recipe")
      .def("configure", &configure, "width"_a, "height"_a, "convention"_a, "dtype"_a,
           "outside_sensor"_a, "time_jump"_a, "max_backstep_us"_a, "max_gap_us"_a)
      .def("place", [](recipe& self, bool on_device) {
        self.memory = on_device ? memory_kind::device : memory_kind::host;
      });

  using V = voxel_options;
  define_recipe<voxel_grid, voxel_grid_into, voxel_grid_shape, stream_voxel_grid>(
      module, "voxel_grid", option("bins", &V::bins), option("start_us", &V::start_us),
      option("end_us", &V::end_us));

  using F = frame_options;
  define_recipe<frames, frames_into, frames_shape, stream_frames>(
      module, "frames", option("bins", &F::bins), option("window_us", &F::window_us),
      option("count", &F::count), option("count_bins", &F::count_bins),
      option("overlap", &F::overlap), option("keep_partial", &F::keep_partial),
      option("start_us", &F::start_us), option("end_us", &F::end_us),
      option("merge_polarities", &F::merge_polarities));

  using S = surface_options;
  define_recipe<time_surface, time_surface_into, time_surface_shape, stream_time_surface>(
      module, "time_surface", option("tau_us", &S::tau_us), option("bins", &S::bins),
      option("window_us", &S::window_us), option("overlap", &S::overlap),
      option("keep_partial", &S::keep_partial), option("start_us", &S::start_us),
      option("end_us", &S::end_us), option("merge_polarities", &S::merge_polarities));
}

}  // namespace densefold::python

// The options of the representations and of the filter. Python has checked their types.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "base/errors.hpp"
#include "bindings.hpp"
#include "events/choice_names.hpp"
#include "recipe.hpp"

namespace densefold::python {
namespace {

using namespace events;
using namespace nb::literals;

template <class T>
using lent_array = std::optional<nb::ndarray<const T, nb::c_contig, nb::device::cpu>>;

template <class T>
std::span<const T> take_loan(recipe& owner, const lent_array<T>& array) {
  if (!array) return {};
  owner.loans.emplace_back(*array);
  return {array->data(), array->size()};
}

template <class Enum>
Enum parse_choice(std::string_view keyword, std::string_view chosen) {
  const auto& names = detail::names_in<Enum>;
  const auto* found = std::ranges::find(names, chosen);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string expected;
  for (const std::string_view name : names) {
    expected += detail::concat(expected.empty() ? "" : " or ", '"', name, '"');
  }
  detail::fail<argument_error>(keyword, " is \"", chosen, "\"; expected ", expected);
}

/// What Python passes for an option of type `T`, and how that becomes a `T`.
template <class T>
struct passed {
  using type = T;
  static T convert(recipe&, T value) { return value; }
};

template <class T>
struct passed<std::span<const T>> {
  using type = const lent_array<T>&;
  static std::span<const T> convert(recipe& owner, type array) { return take_loan(owner, array); }
};

template <>
struct passed<decay> {
  using type = std::string_view;
  static decay convert(recipe&, type name) { return parse_choice<decay>("decay", name); }
};

template <class Options, class T>
struct option {
  option(const char* keyword, T Options::* field) : name(keyword), member(field) {}

  const char* name;
  T Options::* member;
};

/// Defines a function that takes a representation's own options, and returns its recipe.
template <class Options, class... T>
void define_recipe(nb::module_& module, const char* name, option<Options, T>... options) {
  const auto make = [=](typename passed<T>::type... values) {
    recipe made{Options{}};
    auto& own = std::get<Options>(made.options);
    ((own.*options.member = passed<T>::convert(made, values)), ...);
    return made;
  };
  module.def(name, make, nb::arg(options.name)...);
}

void change(recipe& self, const auto& edit) { std::visit(edit, self.options); }
void change(filter_options& self, const auto& edit) { edit(self); }

/// The setters of the options that the filter and every representation have.
template <class Holder>
nb::class_<Holder> bind_common_options(nb::module_& module, const char* name) {
  const auto configure = [](Holder& self, std::int32_t width, std::int32_t height,
                            std::string_view convention_name, std::string_view outside_sensor,
                            std::string_view time_jump, std::optional<std::int64_t> max_backstep_us,
                            std::optional<std::int64_t> max_gap_us) {
    const auto chosen = parse_choice<convention>("convention", convention_name);
    const input_rules rules{parse_choice<on_outside_sensor>("outside_sensor", outside_sensor),
                            parse_choice<on_time_jump>("time_jump", time_jump), max_backstep_us,
                            max_gap_us.value_or(no_limit)};
    change(self, [&](auto& options) {
      options.sensor = {width, height};
      options.convention = chosen;
      options.memory = memory_kind::host;
      options.rules = rules;
    });
  };
  const auto set_span = [](Holder& self, std::optional<std::int64_t> start_us,
                           std::optional<std::int64_t> end_us) {
    change(self, [&](auto& options) {
      options.start_us = start_us;
      options.end_us = end_us;
    });
  };
  const auto set_transform = [](Holder& self, const transform& steps) {
    change(self, [&](auto& options) { options.transform = steps; });
  };
  const auto place = [](Holder& self, bool on_device) {
    const memory_kind memory = on_device ? memory_kind::device : memory_kind::host;
    change(self, [&](auto& options) { options.memory = memory; });
  };
  return nb::class_<Holder>(module, name)
      .def("configure", configure, "width"_a, "height"_a, "convention"_a, "outside_sensor"_a,
           "time_jump"_a, "max_backstep_us"_a, "max_gap_us"_a)
      .def("set_span", set_span, "start_us"_a, "end_us"_a)
      .def("set_transform", set_transform)
      .def("place", place);
}

void require_dtype(dtype asked, dtype only) {
  if (asked == only) return;
  detail::fail<argument_error>("dtype is ", to_string(asked), ", but this tensor is always ",
                               to_string(only));
}

void set_dtype(auto& options, dtype type) { options.dtype = type; }
void set_dtype(histogram_options&, dtype type) { require_dtype(type, dtype::uint8); }
void set_dtype(density_options&, dtype type) { require_dtype(type, dtype::int8); }

void set_windows(recipe& self, const lent_array<std::int64_t>& pairs, std::int64_t duration_us,
                 std::int64_t count, const lent_array<std::int64_t>& ends_us, std::int64_t step) {
  windowing windows{.duration_us = duration_us, .count = count, .step = step};
  if (const std::span edges = take_loan(self, pairs); pairs) {
    windows.list.emplace(reinterpret_cast<const interval*>(edges.data()), edges.size() / 2);
  }
  if (ends_us) windows.ends_us = take_loan(self, ends_us);
  change(self, [&](auto& options) { options.windows = windows; });
}

void bind_recipes(nb::module_& module) {
  using V = voxel_options;
  define_recipe(module, "voxel_grid", option("bins", &V::bins), option("normalize", &V::normalize),
                option("rectify_map", &V::rectify_map));

  using F = frame_options;
  define_recipe(module, "frames", option("count", &F::count), option("count_bins", &F::count_bins),
                option("bins", &F::bins), option("window_us", &F::window_us),
                option("keep_partial", &F::keep_partial), option("overlap", &F::overlap),
                option("merge_polarities", &F::merge_polarities));

  using S = surface_options;
  define_recipe(module, "time_surface", option("tau_us", &S::tau_us),
                option("times_us", &S::times_us), option("bins", &S::bins),
                option("window_us", &S::window_us), option("keep_partial", &S::keep_partial),
                option("overlap", &S::overlap), option("merge_polarities", &S::merge_polarities));

  using H = histogram_options;
  define_recipe(module, "stacked_histogram", option("bins", &H::bins), option("cutoff", &H::cutoff),
                option("wraps", &H::wraps));

  using D = density_options;
  define_recipe(module, "mixed_density", option("bins", &D::bins), option("cutoff", &D::cutoff),
                option("wraps", &D::wraps));

  using T = tore_options;
  define_recipe(module, "tore", option("depth", &T::depth), option("times_us", &T::times_us),
                option("bins", &T::bins), option("window_us", &T::window_us),
                option("keep_partial", &T::keep_partial));

  using B = bina_rep_options;
  define_recipe(module, "bina_rep", option("frames", &B::frames), option("bits", &B::bits));

  using A = hats_options;
  define_recipe(module, "hats", option("cell_size", &A::cell_size),
                option("patch_size", &A::patch_size), option("max_age_us", &A::max_age_us),
                option("tau_us", &A::tau_us), option("decay", &A::decay),
                option("only_last_quadrant", &A::only_last_quadrant));
}

void make_filter(filter_options* self, std::optional<std::int64_t> denoise_us,
                 std::optional<std::int64_t> refractory_us, bool off_is_negative, bool reverse_time,
                 double time_factor) {
  new (self) filter_options{.denoise_us = denoise_us,
                            .refractory_us = refractory_us,
                            .off_is_negative = off_is_negative,
                            .reverse_time = reverse_time,
                            .time_factor = time_factor};
}

}  // namespace

void bind_options(nb::module_& module) {
  module.attr("NO_LIMIT") = no_limit;
  module.attr("MAX_GAP_US") = input_rules{}.max_gap_us;
  bind_common_options<filter_options>(module, "Filter")
      .def("__init__", &make_filter, "denoise_us"_a = nb::none(), "refractory_us"_a = nb::none(),
           "off_is_negative"_a = false, "reverse_time"_a = false, "time_factor"_a = 1.0);
  bind_common_options<recipe>(module, "Recipe")
      .def("set_dtype",
           [](recipe& self, std::string_view name) {
             change(self, [&](auto& options) { set_dtype(options, parse_dtype(name)); });
           })
      .def("set_windows", &set_windows, "pairs"_a, "duration_us"_a, "count"_a, "ends_us"_a,
           "step"_a);
  bind_recipes(module);
}

}  // namespace densefold::python

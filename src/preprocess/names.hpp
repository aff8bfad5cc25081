#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "core/fail.hpp"
#include "preprocess/job.hpp"

// What users and records call the values of enumerations, in their order.
namespace densefold::preprocess {

template <class... Names>
constexpr auto name_list(Names... names) {
  return std::array{std::string_view(names)...};
}

constexpr auto names_in(preset) { return name_list("", "rvt-gen1", "rvt-gen4", "e2vid", "dsec"); }
constexpr auto names_in(container) { return name_list("hdf5", "npy"); }
constexpr auto names_in(status) {
  return name_list("written", "skipped", "planned", "left out", "failed");
}
constexpr auto names_in(events::convention) {
  return name_list("densefold", "tonic", "rvt", "e2vid", "dsec");
}
constexpr auto names_in(events::decay) { return name_list("exponential", "linear"); }
constexpr auto names_in(events::on_outside_sensor) { return name_list("drop", "error"); }
constexpr auto names_in(events::on_time_jump) { return name_list("error", "drop", "restart"); }
constexpr auto names_in(io::time_unit) { return name_list("s", "ms", "us", "ns"); }

inline constexpr auto representation_names =
    name_list("voxel_grid", "frames", "time_surface", "stacked_histogram", "mixed_density", "tore",
              "bina_rep", "hats");
static_assert(representation_names.size() == std::variant_size_v<events::representation>);

inline std::size_t place_among(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  std::string expected;
  for (const std::string_view each : names) expected.append(expected.empty() ? "" : ", ") += each;
  detail::fail<argument_error>("expected one of ", expected, ", not \"", name, '"');
}

template <class Enum>
constexpr std::string_view name_in(Enum value) {
  return names_in(value)[static_cast<std::size_t>(value)];
}

template <class Enum>
Enum named(std::string_view name) {
  return static_cast<Enum>(place_among(names_in(Enum{}), name));
}

}  // namespace densefold::preprocess

#pragma once

// What users call the values of the options' enumerations, in their order.

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "densefold/events/options.hpp"

namespace densefold::detail {

template <class... Names>
constexpr auto name_list(Names... names) {
  return std::array{std::string_view(names)...};
}

/// Each enumeration with names specialises this.
template <class Enum>
inline constexpr auto names_in = nullptr;

template <>
inline constexpr auto names_in<events::convention> =
    name_list("densefold", "tonic", "rvt", "e2vid", "dsec", "spikingjelly");
template <>
inline constexpr auto names_in<events::on_outside_sensor> = name_list("drop", "error");
template <>
inline constexpr auto names_in<events::on_time_jump> = name_list("error", "drop", "restart");

inline std::size_t place_among(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  fail<argument_error>("expected one of ", comma_list(names), ", not \"", name, '"');
}

template <class Enum>
constexpr std::string_view name_in(Enum value) {
  return names_in<Enum>.at(static_cast<std::size_t>(value));
}

template <class Enum>
Enum named(std::string_view name) {
  return static_cast<Enum>(place_among(names_in<Enum>, name));
}

}  // namespace densefold::detail

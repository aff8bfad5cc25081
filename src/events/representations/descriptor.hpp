#pragma once

// A descriptor is all that the rest of the project knows of a representation. Its subcommand, help,
// Python keywords, range checks and JSON are made from it.

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <variant>

#include "densefold/events/representation.hpp"

namespace densefold::detail {

struct recipe;

/// The address of a member of a representation's options. An enumeration is seen as its number.
/// Floats in a span are a map: an x and a y for each pixel.
using member_pointer = std::variant<bool*, std::optional<bool>*, std::uint8_t*, std::int32_t*,
                                    std::optional<std::int32_t>*, std::int64_t*, double*,
                                    std::span<const std::int64_t>*, std::span<const float>*>;

enum class presence : std::uint8_t {
  optional,
  required,
  alternative,  ///< One of several ways to slice. It is 0, or empty, if another is chosen.
};

/// An option that is a representation's own.
struct parameter {
  /// The member's name, which is also Python's keyword and the JSON key. Times end in "_us".
  std::string_view name;
  /// Empty if it has no flag of its own. The flags for windows set some such parameters.
  std::string_view flag{};
  std::string_view help{};
  std::int64_t least = INT64_MIN;  ///< The range of an integer.
  std::int64_t greatest = INT64_MAX;
  detail::presence presence = presence::optional;
  /// The names of an enumeration's values. For an optional bool, the flag's words for false and
  /// true.
  std::array<std::string_view, 2> choices{};
  /// What Python's None stands for, in an integer that cannot be unset.
  std::optional<std::int32_t> none{};
  member_pointer (*in)(events::representation& what) = nullptr;

  bool is_time() const { return name.ends_with("_us"); }
};

/// How a tensor's cells become the slices that a `png_writer` draws.
struct picture_layout {
  extents slice{};
  /// The tensor is taken in groups of `group_cells` cells, and each gives `group_slices` slices.
  std::uint64_t group_cells = slice.num_elements();
  std::uint64_t group_slices = 1;
  /// Finds a cell of slice `k`. Unset if each group is itself a slice.
  std::function<float(std::span<const float> group, std::uint64_t k, std::uint64_t cell)> pick{};
};

struct descriptor {
  std::string_view name;     ///< The function's name, in C++ and Python.
  std::string_view command;  ///< The subcommand, with its line of help and the end of its page.
  std::string_view summary;
  std::string_view notes;
  std::span<const parameter> parameters;
  std::array<events::convention, 3> conventions{};  ///< Those it supports besides the default.
  /// Set if the options have no `dtype`.
  std::optional<dtype> only_type{};
  std::string_view types_help = "float16, float32 or float64";
  bool is_dense = false;  ///< Whether few cells are 0, which decides how they compress best.
  /// Completes a recipe that has the shared options. The parameters are within their ranges.
  void (*lower)(const events::representation& what, recipe& made);
  /// Says how to draw a tensor of this height and width.
  picture_layout (*picture)(const events::representation& what, events::sensor_size size);
};

// These are exported for densefold::io and the command.
#pragma GCC visibility push(default)
const descriptor& descriptor_of(const events::representation& what);
/// Each representation, with its default options.
std::span<const events::representation> all_representations();
/// The one with this `name`, or `command`. Throws `argument_error` if there is none.
const events::representation& find_representation(
    std::string_view wanted, std::string_view descriptor::* key = &descriptor::name);
#pragma GCC visibility pop

/// The options that every representation has. `dtype` is null where there is an `only_type`.
template <class Representation>
struct shared_options {
  template <class T>
  using qualified = std::conditional_t<std::is_const_v<Representation>, const T, T>;

  qualified<events::sensor_size>& sensor;
  qualified<std::optional<std::int64_t>>& start_us;
  qualified<std::optional<std::int64_t>>& end_us;
  qualified<events::windowing>& windows;
  qualified<events::transform>& transform;
  qualified<events::convention>& convention;
  qualified<std::optional<memory_kind>>& memory;
  qualified<events::input_rules>& rules;
  qualified<std::optional<densefold::dtype>>* dtype = nullptr;
};

template <class Options>
concept has_dtype = requires(Options options) { options.dtype; };

template <class Representation>
shared_options<Representation> shared_in(Representation& what) {
  const auto refer = []<class Options>(Options& own) {
    shared_options<Representation> shared{own.sensor,    own.start_us,   own.end_us, own.windows,
                                          own.transform, own.convention, own.memory, own.rules};
    if constexpr (has_dtype<Options>) shared.dtype = &own.dtype;
    return shared;
  };
  return std::visit(refer, what);
}

/// Calls `use` with the value of a parameter.
template <class Use>
void read_parameter(const events::representation& what, const parameter& own, const Use& use) {
  std::visit([&](const auto* value) { use(*value); },
             own.in(const_cast<events::representation&>(what)));
}

/// The parameter of this name, or null if the representation has none.
template <class T>
T* find_parameter(events::representation& what, std::string_view name) {
  const std::span all = descriptor_of(what).parameters;
  const auto found = std::ranges::find(all, name, &parameter::name);
  return found == all.end() ? nullptr : std::get<T*>(found->in(what));
}

// The rest is for writing a descriptor.

/// Says which member of the options a parameter is.
template <auto Member>
struct member {
  parameter described;
};

/// Converts to any type, to count an aggregate's members by initialising it.
struct any_member {
  template <class T>
  operator T() const;
};

template <class Aggregate, class... Members>
constexpr std::size_t count_members() {
  if constexpr (requires { Aggregate{Members{}..., any_member{}}; }) {
    return count_members<Aggregate, Members..., any_member>();
  }
  return sizeof...(Members);
}

template <auto Member, auto... All>
inline constexpr int times_listed = (int{std::is_same_v<member<Member>, member<All>>} + ...);

template <class Options, auto Member>
member_pointer point_to(events::representation& what) {
  auto& value = std::get<Options>(what).*Member;
  if constexpr (std::is_enum_v<std::remove_reference_t<decltype(value)>>) {
    static_assert(sizeof value == sizeof(std::uint8_t));
    return reinterpret_cast<std::uint8_t*>(&value);
  } else {
    return &value;
  }
}

/// Whether each member that is not one of the `shared_options` is among the `Members`, once.
/// As a concept, Clang 22 would give the same answer for different lists.
template <class Options, auto... Members>
inline constexpr bool lists_every_member =
    count_members<Options>() == (has_dtype<Options> ? 9 : 8) + sizeof...(Members) &&
    ((times_listed<Members, Members...> == 1) && ...);

template <class Options, auto... Members>
  requires lists_every_member<Options, Members...>
constexpr std::array<parameter, sizeof...(Members)> parameters_of(member<Members>... listed) {
  ((listed.described.in = point_to<Options, Members>), ...);
  return {listed.described...};
}

/// Draws each plane by itself, with its positive and negative values.
picture_layout signed_planes(const events::representation& what, events::sensor_size size);

/// Draws each OFF plane with its ON plane, unless the polarities are merged.
picture_layout polarity_planes(const events::representation& what, events::sensor_size size);

/// Parameters that several representations have.
namespace common {

inline constexpr parameter bins{"bins", "--bins",  "How many time bins",
                                1,      INT64_MAX, presence::alternative};
inline constexpr parameter window_us{.name = "window_us", .presence = presence::alternative};
inline constexpr parameter times_us{.name = "times_us", .presence = presence::alternative};
inline constexpr parameter overlap{.name = "overlap"};
inline constexpr parameter keep_partial{
    .name = "keep_partial",
    .flag = "--partial",
    .help = "For a last, partial window: keep or drop [keep; tonic: drop]",
    .choices = {"drop", "keep"}};
inline constexpr parameter merge_polarities{"merge_polarities", "--merge-polarities",
                                            "One channel in place of OFF and ON"};
inline constexpr parameter wraps{.name = "wraps",
                                 .flag = "--overflow",
                                 .help = "Past 8 bits: saturate or wrap [saturate; rvt: wrap]",
                                 .choices = {"saturate", "wrap"}};

}  // namespace common
}  // namespace densefold::detail

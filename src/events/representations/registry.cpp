// The list of representations, and the named calls, which are the same for each.

#include <utility>

#include "base/choice_names.hpp"
#include "events/representations/descriptor.hpp"

namespace densefold {

// `describe` is in the representation's own file.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define DENSEFOLD_REPRESENTATION(name, options_type)                                            \
  namespace detail {                                                                            \
  const descriptor& describe(const events::options_type&);                                      \
  }                                                                                             \
  tensor events::name(context& ctx, const view& events, const options_type& options) {          \
    return compute(ctx, events, options);                                                       \
  }                                                                                             \
  void events::name##_into(context& ctx, const view& events, const options_type& options,       \
                           const mutable_tensor_view& out) {                                    \
    compute_into(ctx, events, options, out);                                                    \
  }                                                                                             \
  extents events::name##_shape(context& ctx, const view& events, const options_type& options) { \
    return shape_of(ctx, events, options);                                                      \
  }                                                                                             \
  events::stream events::stream_##name(const context& ctx, const options_type& options) {       \
    return open_stream(ctx, options);                                                           \
  }
// NOLINTEND(bugprone-macro-parentheses)

DENSEFOLD_REPRESENTATION(voxel_grid, voxel_options)
DENSEFOLD_REPRESENTATION(frames, frame_options)
DENSEFOLD_REPRESENTATION(time_surface, surface_options)
DENSEFOLD_REPRESENTATION(stacked_histogram, histogram_options)
DENSEFOLD_REPRESENTATION(mixed_density, density_options)
DENSEFOLD_REPRESENTATION(tore, tore_options)
DENSEFOLD_REPRESENTATION(bina_rep, bina_rep_options)
DENSEFOLD_REPRESENTATION(hats, hats_options)

namespace detail {

const descriptor& descriptor_of(const events::representation& what) {
  return std::visit([](const auto& options) -> const descriptor& { return describe(options); },
                    what);
}

std::span<const events::representation> all_representations() {
  static const auto all = []<std::size_t... Index>(std::index_sequence<Index...>) {
    return std::array{events::representation(std::in_place_index<Index>)...};
  }(std::make_index_sequence<std::variant_size_v<events::representation>>());
  return all;
}

const events::representation& find_representation(std::string_view wanted,
                                                  std::string_view descriptor::* key) {
  std::array<std::string_view, std::variant_size_v<events::representation>> names;
  std::ranges::transform(all_representations(), names.begin(),
                         [&](const auto& each) { return descriptor_of(each).*key; });
  return all_representations()[place_among(names, wanted)];
}

picture_layout signed_planes(const events::representation&, events::sensor_size size) {
  return {{size.height, size.width}};
}

picture_layout polarity_planes(const events::representation& what, events::sensor_size size) {
  events::representation copy = what;
  const bool* merges = find_parameter<bool>(copy, common::merge_polarities.name);
  return {{merges != nullptr && *merges ? 1 : 2, size.height, size.width}};
}

}  // namespace detail
}  // namespace densefold

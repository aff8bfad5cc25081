#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "densefold/events/representation.hpp"
#include "dispatch/backend.hpp"
#include "events/filter/transform.hpp"
#include "events/plan/slicing.hpp"
#include "events/plan/window_plan.hpp"

namespace densefold::detail {

/// A representation: a slicing, an accumulator, perhaps a finisher, and the form of the result.
/// Shared code does all else: checking, windows, streams, batches, allocating and dispatching.
struct recipe {
  std::string_view call;  ///< The name that errors begin with.
  detail::slicing slicing;
  /// `output_type` is the default, or with a finisher what that takes. The fields that depend on
  /// the events are filled in later.
  accumulate_operation operation;
  /// In place of the accumulator, on the events of the one slice.
  std::optional<patch_operation> patches{};
  /// `weighted`: how fractional coordinates are taken, and a map that gives them.
  detail::footprint footprint = footprint::bilinear;
  std::span<const float> rectify_map{};
  /// `output_type` is the default.
  std::optional<finish_operation> finish{};
  /// By default (slices, channels × depth, height, width).
  std::optional<extents> shape{};

  window_rule windows{};
  bool is_one_slice_a_window = false;  ///< Which then needs no axis of its own.
  bool is_checked = false;             ///< The events need no repair, and have been tallied.
  events::transform transform{};
  std::optional<densefold::dtype> dtype{};
  bool has_named_type = false;  ///< By `dtype`, or by an output that the caller gave.
  std::optional<memory_kind> memory{};

  /// What all options have in common. `conventions` are those that it has besides ours.
  template <class Options>
  static recipe from(std::string_view call, const Options& options,
                     std::initializer_list<events::convention> conventions);

  /// Slices by whichever option is set, of those that `names` lists for the error.
  void slice_by(const detail::slicing& wanted, std::int64_t count, std::int64_t count_bins,
                std::string_view names);
  /// Into so many bins of a kind.
  void slice_by(slicing_mode mode, std::int64_t bins);

  /// Applies `dtype`, or else `fallback`, and throws if no events could make the recipe right.
  void prepare(std::optional<densefold::dtype> fallback = {});
  /// Takes on what tonic does differently for some types of column.
  void adapt_to(const events::view& events);

  /// Of the events that a backend found no room for, those to report. Throws `data_error` if there
  /// are any, and the type is the default.
  std::uint64_t accept_saturation(std::uint64_t num_events) const;
  /// From the earliest window to the latest, as far as the caller has placed them. An open side is
  /// at the limit of int64.
  std::optional<interval> asked_times() const;
  /// Throws `data_error` if the two do not meet, as when they are on different clocks.
  void require_shared_clock(interval asked, interval events) const;

  /// For the checked events of one window, which is one of time if it has `times`.
  recipe for_window(std::optional<interval> times) const;
  /// Completes the operation, for these slices.
  accumulate_operation operation_for(const slice_grid& grid) const;
  /// What the backend is given for a slice, when the one before it ends at `previous_end`.
  slice slice_after(slice planned, std::int64_t previous_end) const;

  /// The times, or indices, of the events in item k of the result's first axis.
  interval range_of(const slice_grid& grid, std::uint64_t k) const;

  extents shape_of(std::uint64_t num_slices) const;
  /// With `windows`: of one of them.
  extents window_shape() const;
  densefold::dtype output_type() const {
    return finish ? finish->output_type : operation.output_type;
  }
  buffer table() const { return transform_tables::of(transform).table_buffer(); }
  bool takes_fractions() const;
  /// Whether nothing can be given until a window's last event has come.
  bool needs_buffer() const {
    return windows.is_set() || patches || finish || !rectify_map.empty();
  }

 private:
  void start(const events::windowing& wanted,
             std::initializer_list<events::convention> conventions);
};

template <class Options>
recipe recipe::from(std::string_view call, const Options& options,
                    std::initializer_list<events::convention> conventions) {
  recipe what{
      .call = call,
      .slicing = {.convention = options.convention,
                  .start_us = options.start_us,
                  .end_us = options.end_us},
      .operation = {.sensor = options.sensor, .rules = settled(options.rules, options.convention)},
      .transform = options.transform,
      .memory = options.memory};
  if constexpr (requires { options.dtype; }) what.dtype = options.dtype;
  what.start(options.windows, conventions);
  return what;
}

/// Each is in its representation's file.
/// @{
recipe recipe_for(const events::voxel_options& options);
recipe recipe_for(const events::frame_options& options);
recipe recipe_for(const events::surface_options& options);
recipe recipe_for(const events::histogram_options& options);
recipe recipe_for(const events::density_options& options);
recipe recipe_for(const events::tore_options& options);
recipe recipe_for(const events::bina_rep_options& options);
recipe recipe_for(const events::hats_options& options);
/// @}

/// Prepared, for an output of the type `fallback` unless the options name one.
recipe prepared_recipe(const events::representation& what, std::optional<dtype> fallback = {});

void validate(std::string_view call, const event_rules& rules);
/// Throws unless `chosen` is ours, or one of the `others`.
void require_convention(std::string_view call, events::convention chosen,
                        std::initializer_list<events::convention> others);
void validate_tau(std::string_view call, double tau_us);

}  // namespace densefold::detail

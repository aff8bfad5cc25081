#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "base/errors.hpp"
#include "dispatch/backend.hpp"
#include "events/filter/transform.hpp"
#include "events/plan/slicing.hpp"
#include "events/representations/descriptor.hpp"

namespace densefold::detail {

/// What a representation is lowered to: a slicing, an accumulator, perhaps a finisher, and the form
/// of the result. Shared code does all else: checking, windows, streams, batches, allocating and
/// dispatching.
struct recipe {
  std::string_view call;  ///< The name that errors begin with.
  const descriptor* kind = nullptr;
  detail::slicing slicing;  ///< Divides all the events, or with `windows` each window's.
  /// Lowering sets `output_type` to the representation's default, or to the finisher's input type.
  accumulate_rule operation;
  /// If set, this runs in place of the accumulator, on the events of the only slice.
  std::optional<hats_shape> hats{};
  /// For voxel grids: how a fractional coordinate spreads over pixels, and a map to such ones.
  detail::footprint footprint = footprint::bilinear;
  std::span<const float> rectify_map{};
  /// Lowering sets the finisher's `output_type` to the representation's default.
  std::optional<finishing> finish{};
  /// The result's shape, if it is not (slices, channels × depth, height, width).
  std::optional<extents> shape{};

  std::optional<detail::slicing> windows{};
  bool is_one_slice_a_window = false;  ///< The result then has no axis for slices.
  events::transform transform{};
  bool has_named_type = false;  ///< The caller chose the type, by `dtype` or by giving an output.
  std::optional<memory_kind> memory{};

  /// Slices by whichever of the alternative parameters is set.
  void slice_by(const detail::slicing& wanted, std::int64_t count = 0, std::int64_t count_bins = 0);
  /// Slices into `bins` bins of the given mode.
  void slice_by(slicing_mode mode, std::int64_t bins);
  /// Where each window is one slice, and none overlaps the next, makes the windows the slices. They
  /// then take one pass and no buffer. Only for an accumulator that starts afresh in each slice.
  void make_windows_the_slices();

  /// tonic stores -1 in the polarity column, which a bool reads as true.
  bool off_is_negative_in(const events::view& events) const {
    return operation.off_is_negative &&
           (slicing.convention != events::convention::tonic || events.p.dtype != dtype::boolean);
  }

  /// Given how many events met a full cell, returns how many to report as saturated. Throws
  /// `data_error` if there are some to report and the caller did not name the type.
  std::uint64_t accept_saturation(std::uint64_t num_events) const;
  /// The slicing of the result's first axis.
  const detail::slicing& outer_slicing() const { return windows ? *windows : slicing; }
  /// Throws `data_error` if the two spans do not overlap, as when they are on different clocks.
  void require_shared_clock(interval asked, interval events) const;

  /// The job, with room for `length` outputs.
  job_operation job(std::uint64_t length) const;
  /// The job's arguments before its tables, with no augmentations.
  std::array<buffer, job_operation::first_table> arguments(const buffer& output,
                                                           std::span<sample_report> reports,
                                                           std::span<placement> placements) const;

  /// The shape of a sample's tensor, and the size of its first axis, given its number of outputs.
  extents sample_shape(std::uint64_t length) const;
  std::uint64_t num_items(std::uint64_t length) const {
    return shape && !windows ? (*shape)[0] : length;
  }
  /// Where item k of that axis lies among the events, given where the outputs do.
  placement place_of_item(std::span<const placement> outputs, std::uint64_t k) const;

  extents shape_of(std::uint64_t num_slices) const;
  /// The shape of one window's tensor, or without `windows` of the whole result.
  extents window_shape() const;
  densefold::dtype output_type() const {
    return finish ? finish->output_type : operation.output_type;
  }
  buffer table() const { return transform_tables::of(transform).table_buffer(); }
  bool takes_fractions() const;
};

/// Checks the options, and lowers them. `fallback` is the output's type if they name none.
recipe prepared_recipe(const events::representation& what, std::optional<dtype> fallback = {});

void validate(std::string_view call, const event_rules& rules);
/// Throws unless `chosen` is `convention::densefold`, or one of the `others`.
void require_convention(std::string_view call, events::convention chosen,
                        std::span<const events::convention> others);
void validate_tau(std::string_view call, double tau_us);

}  // namespace densefold::detail

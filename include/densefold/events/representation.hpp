#pragma once

// The calls of every representation, for one that is chosen at run time; and batches.

#include <span>
#include <variant>
#include <vector>

#include "densefold/events/augment.hpp"
#include "densefold/events/bina_rep.hpp"
#include "densefold/events/frames.hpp"
#include "densefold/events/hats.hpp"
#include "densefold/events/mixed_density.hpp"
#include "densefold/events/stacked_histogram.hpp"
#include "densefold/events/time_surface.hpp"
#include "densefold/events/tore.hpp"
#include "densefold/events/voxel_grid.hpp"

#pragma GCC visibility push(default)
namespace densefold::events {

/// Later releases may add to the end of this list.
using representation =
    std::variant<voxel_options, frame_options, surface_options, histogram_options, density_options,
                 tore_options, bina_rep_options, hats_options>;

tensor compute(context& ctx, const view& events, const representation& what);
void compute_into(context& ctx, const view& events, const representation& what,
                  const mutable_tensor_view& out);
extents shape_of(context& ctx, const view& events, const representation& what);
stream open_stream(const context& ctx, const representation& what, const live_options& live = {});

/// What may differ between the samples of a batch, and how their tensors are stacked. Each list is
/// empty, or has an element for every sample, which replaces the option of that name.
struct batch_options {
  std::span<const std::int64_t> start_us{};
  std::span<const std::int64_t> end_us{};
  /// All must take one size of sensor, and give one size of picture.
  std::span<const events::transform> transforms{};
  /// Makes the samples the second axis, as in (frames, samples, 2, height, width).
  bool time_first = false;
  /// Sample i is changed by `augment.draw_for(its transform, seed, i)`.
  events::augment augment{};
  std::uint64_t seed = 0;
  /// In place of `augment`, as when boxes place a zoom, or one draw serves a sequence.
  std::span<const draw> draws{};
};

/// Stacks each sample's tensor along a new first axis, padding with zeros those that have fewer
/// windows than the longest. It is one job: the CPU's threads share the samples, and a GPU takes as
/// many launches as for one. `subrange` makes samples from one array and its offsets.
///
/// An error names its sample. The context's report has the costs and the sum of the tallies, and
/// `reports`, if given, is filled with each sample's tally and windows.
tensor batch(context& ctx, std::span<const view> samples, const representation& what,
             std::vector<report>* reports = nullptr, const batch_options& options = {});
void batch_into(context& ctx, std::span<const view> samples, const representation& what,
                const mutable_tensor_view& out, std::vector<report>* reports = nullptr,
                const batch_options& options = {});
extents batch_shape(context& ctx, std::span<const view> samples, const representation& what,
                    const batch_options& options = {});

}  // namespace densefold::events
#pragma GCC visibility pop

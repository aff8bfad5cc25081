#pragma once

#include <cstdint>
#include <optional>

#include "densefold/context.hpp"
#include "densefold/events/options.hpp"
#include "densefold/events/stream.hpp"
#include "densefold/events/transform.hpp"
#include "densefold/events/view.hpp"
#include "densefold/tensor.hpp"

#pragma GCC visibility push(default)
namespace densefold::events {

enum class decay : std::uint8_t {
  exponential,  ///< exp(-age / tau).
  linear,       ///< 1 - age / 3 tau. It stops at 0, except under `convention::tonic`.
};

/// The members without comments are as in `voxel_options`.
struct hats_options {
  sensor_size sensor{};
  std::int32_t cell_size = 10;     ///< Pixels on a side.
  std::int32_t patch_size = 5;     ///< Odd, and at most `cell_size`.
  std::int64_t max_age_us = 1000;  ///< The greatest age that counts.
  double tau_us = 100;
  events::decay decay = decay::exponential;
  std::optional<std::int64_t> start_us{};
  std::optional<std::int64_t> end_us{};
  windowing windows{};
  events::transform transform{};
  events::convention convention = convention::densefold;
  std::optional<densefold::dtype> dtype{};  ///< A float type; float32 by default.
  std::optional<memory_kind> memory{};
  input_rules rules{};
  /// Leaves out earlier events above or to the left, as tonic does by mistake when its coordinates
  /// are unsigned.
  bool only_last_quadrant = false;
};

/// Histograms of averaged time surfaces, as (cells, 2, patch_size, patch_size), with the cells row
/// by row. Each event has a patch centred on it: 1 in the middle, plus the decayed weight of every
/// earlier event there of its cell and polarity. The result is the mean patch of each cell and
/// polarity. Weights are summed in fixed point, so every run gives the same bits. With a linear
/// decay so does every backend; with `exp`, they agree within 1e-7 of the value, or of 1 if that is
/// more.
///
/// The cost grows with the number of pairs of events in one cell within `max_age_us` of each other.
///
/// `convention::tonic` with unsigned coordinates fills only the patch's last quadrant, as tonic
/// does.
tensor hats(context& ctx, const view& events, const hats_options& options);
void hats_into(context& ctx, const view& events, const hats_options& options,
               const mutable_tensor_view& out);
extents hats_shape(context& ctx, const view& events, const hats_options& options);
stream stream_hats(const context& ctx, const hats_options& options);

}  // namespace densefold::events
#pragma GCC visibility pop

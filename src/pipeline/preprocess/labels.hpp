#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "io/boxes/box_table.hpp"
#include "pipeline/preprocess/plan.hpp"

namespace densefold::preprocess {

/// The boxes of a recording that lie at the end of a window.
struct window_labels {
  box_table boxes;
  std::vector<std::size_t> rows{};       ///< Those boxes, in order of time.
  std::vector<std::int64_t> times_us{};  ///< Their distinct times.
  std::vector<std::int64_t> ends_us{};   ///< Of all windows.
};

/// Reads and filters a recording's labels. Unless the plan's windows are given, the labels decide
/// where they end. Returns nothing if no label is left, and the plan then says why.
std::optional<window_labels> take_labels(plan& made, const job& whole, const task& part,
                                         io::reader& file, std::uint64_t max_windows);

/// Adds labels to a plan, as files beside its tensors and in their pixels.
void lay_out_labels(plan& made, window_labels labels);

/// All the boxes of a file of labels, in order of time, and moved as `steps` moves the events. It
/// is exported for the command.
__attribute__((visibility("default"))) std::vector<io::box> read_boxes(
    const std::filesystem::path& path, const events::transform& steps);

}  // namespace densefold::preprocess

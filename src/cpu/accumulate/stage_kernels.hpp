#pragma once

// Vector kernels that stage the caller's events as cells and times, and select those of a band.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "cpu/accumulate/chunk.hpp"
#include "cpu/accumulate/input.hpp"
#include "densefold/events/view.hpp"

namespace densefold::detail::cpu {

/// An event's cell is y `row_stride` + x, plus one of the offsets.
struct cell_rule {
  events::sensor_size sensor;
  std::int32_t row_stride = 0;
  std::int32_t on_offset = 0;
  std::int32_t off_offset = 0;
};

struct cell_tally {
  std::uint32_t outside_sensor = 0;
  std::uint32_t odd_polarity = 0;
};

enum class time_order : std::uint8_t { sorted, unsorted, out_of_reach };

struct block_findings {
  time_order order = time_order::sorted;
  cell_tally tally{};
};

/// Writes the cells, and each time less `out.base_us`, which must be in [0, 2^31) to be in reach.
block_findings stage_columns(const plain_columns& events, const cell_rule& rule,
                             const staged_events& out);

/// The same, for the loadable records from `index` on. Gives nothing if one of them has unusual
/// bits, or this instruction set cannot shuffle bytes.
std::optional<block_findings> stage_records(const record_layout& layout, std::uint64_t index,
                                            const cell_rule& rule, const staged_events& out);

/// A rule whose cells keep x, y and polarity in separate bits, so that `move_cells` can split them.
cell_rule separable_rule(events::sensor_size sensor);

/// Turns cells of the `separable_rule` into those of `rule`, for the pixels that they move to.
void move_cells(const pixel_mover& mover, const cell_rule& rule, std::int32_t* cells,
                std::size_t size);

/// Room for a block, plus one vector that a kernel may store past its end.
struct alignas(64) block_array {
  std::int32_t values[block_events + 64];
};

/// Copies the events of one band, in order, and returns how many. `times` may be null.
std::size_t select_band(const staged_events& events, const band& wanted, block_array& cells,
                        block_array* times);

}  // namespace densefold::detail::cpu

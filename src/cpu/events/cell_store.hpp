#pragma once

#include <cstddef>
#include <span>

#include "cpu/events/cell_kernels.hpp"
#include "cpu/events/staged.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/operations/accumulate.hpp"

namespace densefold::detail::cpu {

/// An operation with its arguments. A stream's slices and outputs are rings.
struct accumulation {
  accumulate_operation op;
  std::span<const slice> slices;
  buffer output;
  pixel_mover mover;

  const slice& slice_at(std::size_t slice_index) const {
    return slices[slice_index % slices.size()];
  }

  output_strip strip(std::size_t slice_index, std::size_t first_cell, std::size_t size) const {
    constexpr std::uint64_t cached_bytes = 8 << 20;
    const std::size_t first = slice_index % slices.size() * op.values() + first_cell;
    return {output.data + first * size_of(op.output_type), size, op.output_type,
            output.size_bytes > cached_bytes};
  }
};

/// Calls `write(first_cell, strip)` for all of a band's cells in a slice's output of floats.
template <class Write>
void write_band(const accumulation& job, const band& mine, std::size_t slice_index,
                const Write& write) {
  mine.for_each_strip(job.op.cells(), [&](std::size_t first, std::size_t size) {
    write_floats(job.strip(slice_index, first, size),
                 [&](std::size_t done, const output_strip& out) { write(first + done, out); });
  });
}

/// What one thread keeps for its band.
struct band_state : band {
  bool is_wide = false;  ///< Its values have outgrown their narrow cells.
};

/// An accumulator's cells. For each band, every slice is opened, given its events and closed, in
/// order. Different bands may be at work at once.
class cell_store {
 public:
  virtual ~cell_store() = default;

  virtual void open(band_state& mine, std::size_t slice_index) const = 0;
  /// Adds those of the piece's events [begin, end) that are in the band.
  void add_own(band_state& mine, std::size_t slice_index, const piece& from, std::size_t begin,
               std::size_t end) const;
  virtual void close(band_state& mine, std::size_t slice_index) const = 0;

 private:
  virtual bool needs_times() const = 0;
  /// At most `block_events` events, all in the band.
  virtual void add(band_state& mine, std::size_t slice_index,
                   const staged_events& events) const = 0;
};

}  // namespace densefold::detail::cpu

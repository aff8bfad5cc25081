#pragma once

// The cells that events are added to: a `cell_store` for each kind of accumulator.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/host_memory.hpp"
#include "cpu/accumulate/cell_kernels.hpp"
#include "cpu/accumulate/chunk.hpp"
#include "dispatch/job/host_kernels.hpp"

namespace densefold::detail::cpu {

/// A rule with its data. The slices and the outputs are ring buffers.
struct accumulation {
  accumulate_rule op;
  std::span<const slice> slices;
  buffer output;
  pixel_mover mover;
  /// Whether the job has one slice of floats, and its events come in order and are not very many.
  bool is_single_window = false;

  static accumulation of(const job_operation& job, const job_data& data,
                         std::span<const slice> slices) {
    const accumulate_rule& op = job.cells;
    return {op,
            slices,
            to_write(data.output, job.length * op.values() * size_of(op.output_type)),
            {op.sensor, op.remap, data.table},
            has_single_window(job, data)};
  }
  static bool has_single_window(const job_operation& job, const job_data& data);

  std::uint64_t slice_bytes() const { return op.values() * size_of(op.output_type); }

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

/// The part of a store's state that changes between slices. Every band changes its own copy alike.
struct cell_format {
  bool is_wide = false;         ///< The values have outgrown their narrow cells.
  std::int64_t origin_us = 0;   ///< Of TORE's stamps.
  std::uint64_t num_added = 0;  ///< To a voxel grid's open slice, in all bands.
  bool is_all_marked = false;   ///< In that slice.
};

/// What one thread keeps for its band.
struct band_state : band, cell_format {};

/// An accumulator's cells. For each band, every slice is opened, given its events and closed, in
/// order. Different threads may work on different bands at once.
class cell_store {
 public:
  virtual ~cell_store() = default;

  virtual void open(band_state& mine, std::size_t slice_index) const = 0;
  /// Adds those of the events that are in the band.
  void add_own(band_state& mine, std::size_t slice_index, const staged_chunk& from) const;
  virtual void close(band_state& mine, std::size_t slice_index) const = 0;

 private:
  virtual bool needs_times() const = 0;
  /// At most `block_events` events, all in the band.
  virtual void add(band_state& mine, std::size_t slice_index,
                   const staged_events& events) const = 0;
};

/// Counts directly in the output, so any number of slices can be open at once.
class count_cells final : public cell_store {
 public:
  void begin(const accumulation& job) {
    job_ = job;
    saturated_.store(0, std::memory_order_relaxed);
  }
  /// How many events have found their cell full.
  std::uint64_t saturated() const { return saturated_; }

  void open(band_state& mine, std::size_t slice_index) const override;
  void close(band_state& mine, std::size_t slice_index) const override;

 private:
  bool needs_times() const override { return false; }
  void add(band_state& mine, std::size_t slice_index, const staged_events& events) const override;

  accumulation job_;
  mutable std::atomic<std::uint64_t> saturated_ = 0;
};

/// Two sums for each cell: one for the slice's output, and one for the next. They are kept as a
/// `packed_pair`, which halves the memory and takes one addition per event. A pair that would
/// overflow *spills* into a wide pair, so a hot pixel slows only its own line of cells. If the span
/// is so long that pairs would spill every few events, all events go straight to the wide pairs.
///
/// An event *marks* its run of cells, which is then finished for two slices. All other cells are
/// empty, also between jobs. So a window with few events costs little more than clearing its
/// output.
class weighted_cells final : public cell_store {
 public:
  void begin(const accumulation& job, host_scratch& scratch, call_costs& costs);

  void open(band_state& mine, std::size_t slice_index) const override;
  void close(band_state& mine, std::size_t slice_index) const override;
  /// Adds one band of `other`'s sums to these, and clears them in `other`.
  void merge_from(const band& mine, const weighted_cells& other) const;

  /// Says that something else may have used the scratch.
  void forget_cells() { job_ = {}; }

  static bool packs(const accumulate_rule& op) { return op.span < pair_bias / 8; }

 private:
  bool needs_times() const override { return true; }
  void add(band_state& mine, std::size_t slice_index, const staged_events& events) const override;
  void add_packed(const slice& s, const staged_events& events) const;
  void add_wide(const slice& s, const staged_events& events) const;

  void mark(band_state& mine, const staged_events& events) const;
  void finish_cells(std::size_t first, const output_strip& out) const;
  void widen_line(std::size_t line) const;
  void spill(std::size_t cell, weight_pair sums) const;
  void finish_wide(std::size_t first, const output_strip& out) const;

  /// Splits these cells into stretches that are all wide or all packed. For each it calls
  /// `visit(first_cell, num_cells, is_wide)`.
  template <class Visitor>
  void for_each_stretch(std::size_t first, std::size_t size, const Visitor& visit) const;

  accumulation job_;
  packed_pair* packed_ = nullptr;
  weight_pair* wide_ = nullptr;    ///< A line is not touched until it is needed.
  bool* is_wide_ = nullptr;        ///< For each line.
  std::uint8_t* marks_ = nullptr;  ///< For each run: in how many more slices it may have a sum.
};

/// Each cell holds a *stamp*: its latest time, counted from just before the first slice, so that 0
/// means no event. Stamps have 32 bits, and are widened for the first slice that ends past 35
/// minutes.
class latest_cells final : public cell_store {
 public:
  void begin(const accumulation& job, host_scratch& scratch, call_costs& costs);

  void open(band_state& mine, std::size_t slice_index) const override;
  void close(band_state& mine, std::size_t slice_index) const override;

 private:
  bool needs_times() const override { return true; }
  void add(band_state& mine, std::size_t slice_index, const staged_events& events) const override;

  template <class Visitor>
  void with_stamps(const band_state& mine, const Visitor& visit) const {
    mine.is_wide ? visit(wide_) : visit(narrow_);
  }

  accumulation job_;
  std::int64_t origin_us_ = 0;
  std::int32_t* narrow_ = nullptr;
  std::int64_t* wide_ = nullptr;  ///< Untouched, and so not resident, until it is needed.
};

/// A cell's latest stamps side by side, the newest first, so that an event touches one cache line.
/// They count from an origin that follows the slices, at a distance at which all ages are alike.
class recent_cells final : public cell_store {
 public:
  void begin(const accumulation& job, host_scratch& scratch, call_costs& costs);

  void open(band_state& mine, std::size_t slice_index) const override;
  void close(band_state& mine, std::size_t slice_index) const override;

 private:
  bool needs_times() const override { return true; }
  void add(band_state& mine, std::size_t slice_index, const staged_events& events) const override;

  accumulation job_;
  std::int32_t* stamps_ = nullptr;
};

/// One time surface or TORE volume, made in the output itself. Each event brings its finished
/// value, so only the cells that have had an event cost anything but their filling.
class single_window_cells final : public cell_store {
 public:
  void begin(const accumulation& job) { job_ = job; }

  void open(band_state& mine, std::size_t slice_index) const override;
  void close(band_state&, std::size_t) const override {}

  static bool can_make(const accumulation& job);

 private:
  bool needs_times() const override { return true; }
  void add(band_state& mine, std::size_t slice_index, const staged_events& events) const override;

  accumulation job_;
};

/// A running sum of ON less OFF events for each pixel.
class net_cells final : public cell_store {
 public:
  void begin(const accumulation& job, host_scratch& scratch, call_costs& costs);

  void open(band_state& mine, std::size_t slice_index) const override;
  void close(band_state& mine, std::size_t slice_index) const override;
  /// Adds one band of `other`'s sums to these, and clears them in `other`.
  void merge_from(const band& mine, const net_cells& other) const;

 private:
  bool needs_times() const override { return false; }
  void add(band_state& mine, std::size_t slice_index, const staged_events& events) const override;

  accumulation job_;
  std::int32_t* sums_ = nullptr;
};

/// A store for each accumulator, sharing one scratch.
class cell_stores {
 public:
  void reset() { counts_.begin({}); }

  /// The job's first slice must be known.
  const cell_store& begin(const accumulation& job, call_costs& costs) {
    const auto begun = [&](auto& store) -> const cell_store& {
      store.begin(job, scratch_, costs);
      return store;
    };
    counts_.begin(job);
    if (single_window_cells::can_make(job)) {
      single_.begin(job);
      return single_;
    }
    if (carries_over(job.op.accumulator)) weights_.forget_cells();
    switch (job.op.accumulator) {
      case accumulator::weighted: return begun(weights_);
      case accumulator::latest: return begun(stamps_);
      case accumulator::recent: return begun(recents_);
      case accumulator::net: return begun(nets_);
      case accumulator::count: break;
    }
    return counts_;
  }

  /// How many events found their cell full. 0 unless the job is a `count`.
  std::uint64_t saturated() const { return counts_.saturated(); }

 private:
  host_scratch scratch_;
  count_cells counts_;
  weighted_cells weights_;
  latest_cells stamps_;
  recent_cells recents_;
  single_window_cells single_;
  net_cells nets_;
};

}  // namespace densefold::detail::cpu

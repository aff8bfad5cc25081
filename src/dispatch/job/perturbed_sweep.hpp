#pragma once

#include <cstdint>
#include <span>

#include "dispatch/job/host_kernels.hpp"

namespace densefold::detail {

/// Takes a segment's events through a perturbation to the kernels, a block at a time, and opens and
/// closes the slices. Jitter has a reach, so an edge is passed once the events are that far beyond
/// it. Until then, those near it wait in the kernels' queue, as late events do.
class perturbed_sweep {
 public:
  struct plan {
    const perturber& changes;
    const slice_grid& grid;
    std::uint64_t num_slices;
    accumulator kind;
    perturbed_slice whole;               ///< Its `own` keys are all that are `covered`.
    std::span<const plain_event> noise;  ///< In order of its keys.
    /// For each rank, the index that its event came with. Empty if the two are the same.
    std::span<const std::uint64_t> indices;
    std::uint64_t rank_of_key_0;
  };

  /// `events` are those that the slices cover, in order, from the rank `first_rank` on.
  ///
  /// The kernels have begun a job that takes any step back, and whose slices are by time. With
  /// slices by count, they are given ranks as times.
  perturbed_sweep(host_kernels& kernels, const plan& work, const event_reader& events,
                  std::uint64_t first_rank);

  /// Goes on until the first `count` slices are closed and written.
  void make_until(std::uint64_t count);

 private:
  /// The least and the greatest key that some events may get.
  struct key_bounds {
    std::int64_t least;
    std::int64_t greatest;
  };

  void close_next();
  event_reader next_block() const;
  key_bounds keys_of(const event_reader& part) const;
  bool opens_next() const;
  std::int64_t next_edge() const;
  void add_events(const event_reader& part, key_bounds keys);
  void move_times(std::size_t size, std::int64_t key_if_dropped);
  void add_noise_before(std::int64_t key);
  void push_both_sides(std::size_t size, std::int64_t least_key);
  void push_block(std::size_t size);

  host_kernels& kernels_;
  plan plan_;
  event_reader events_;  ///< Those that are left.
  std::uint64_t first_rank_;
  std::uint64_t num_opened_ = 0;
  std::uint64_t num_closed_ = 0;
  slice to_open_;
  slice to_close_;
  perturbed_block block_;
};

}  // namespace densefold::detail

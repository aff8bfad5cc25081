#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/host_memory.hpp"
#include "dispatch/job/event_store.hpp"
#include "dispatch/job/host_finish.hpp"
#include "dispatch/job/host_kernels.hpp"
#include "dispatch/job/resample_kernels.hpp"

namespace densefold::detail {

/// Events that need no repair and are in order, as `find_window` takes them.
struct ordered_events {
  struct cut {
    std::uint64_t rank = 0;
  };

  event_reader events;
  std::uint64_t first_rank = 0;

  cut at_rank(std::uint64_t rank) const {
    return {std::clamp(rank, first_rank, first_rank + events.count)};
  }
  cut at_time(std::int64_t time_us) const {
    const auto is_before = [&](std::uint64_t i) { return events.t[i] < time_us; };
    return {first_rank + first_not<std::uint64_t>(0, events.count, is_before)};
  }
  event_reader between(cut first, cut end) const {
    return events.subrange(first.rank - first_rank, std::max(first.rank, end.rank) - first_rank);
  }
};

/// Right only if the events are in order.
inline event_summary summary_by_ends(const event_reader& events) {
  if (events.count == 0) return {};
  return {events.count, events.t[0], events.t[events.count - 1]};
}

/// Makes the tensors of samples and windows, one after another, with its own kernels and scratch.
/// Each function takes the job with the sample's own settings.
class host_worker {
 public:
  host_worker(const context_options& options, const thread_pool& pool, host_kernels::factory make);
  host_worker(const host_worker&) = delete;
  host_worker& operator=(const host_worker&) = delete;

  /// Makes sample `index`, in its place among `num_samples`. `data.output` is the whole batch's.
  sample_report make_sample(const job_operation& job, const job_data& data,
                            const event_reader& events, std::uint64_t index,
                            std::uint64_t num_samples);

  /// Checks the events. Returns them, or if they need it a copy that is repaired and sorted.
  /// `indices` then has the index that each came with, and is otherwise emptied.
  ordered_events order(const job_operation& job, const event_reader& events, sample_report& report,
                       std::vector<std::uint64_t>* indices = nullptr);
  /// Makes window k of `grid` in slot `slot`. Of the report it sets the fault and `saturated`.
  sample_report make_window(const job_operation& job, const job_data& data, const slice_grid& grid,
                            std::uint64_t k, std::uint64_t slot, const ordered_events& all);
  /// Makes a job without windows from events that need no repair. It reports as `make_window` does.
  sample_report make_segment(job_operation job, const job_data& data, const event_reader& events);

  /// Where the kernels are to write, given where the segment's tensor goes. Call `finish` next.
  std::byte* unfinished(const job_operation& job, std::byte* output);
  void finish(const job_operation& job, std::byte* output);

  host_kernels& kernels() { return *kernels_; }
  call_costs& costs() { return costs_; }
  /// Adds its allocations since the last call to `total`, and returns the most scratch in use.
  std::uint64_t hand_in_costs(call_costs& total);

 private:
  sample_report make_in_place(const job_operation& job, const job_data& data,
                              const event_reader& events);
  sample_report make_by_sweep(const job_operation& job, const job_data& data,
                              const event_reader& events);
  /// Has `fill(data)` sweep so many events, and finishes the tensor.
  template <class Fill>
  sample_report through_finisher(const job_operation& job, const job_data& data,
                                 std::uint64_t count, const Fill& fill);
  sample_report sweep_in_order(job_operation job, const job_data& data, const event_reader& events);
  sample_report sweep(job_operation job, const job_data& data, const event_reader& events,
                      const event_summary& whole);
  void begin_sweep(const job_operation& job, const job_data& data, const event_reader& events);
  stream_progress sweep_at_once(const job_operation& job, const job_data& data,
                                const event_reader& events);
  stream_progress sweep_and_rectify(const job_operation& job, const job_data& data,
                                    const event_reader& events);
  void start_task();

  struct sweep_target {
    job_operation job;
    job_data data;
  };
  /// A job with a map is swept into a ring of plain bins, one for each thread. Each time that the
  /// ring is full, `rectify` moves them while they are in the cache.
  sweep_target ring_before_map(const job_operation& job, const job_data& data);
  /// Makes bins [first, end) of the job from those at the start of the ring.
  void rectify(const job_operation& job, const job_data& data, const sweep_target& ring,
               std::uint64_t first, std::uint64_t end);

  // These are in host_augment.cpp.
  struct perturbed_segment {
    ordered_events events;
    slice_grid grid;
    std::uint64_t window = 0;
  };
  sample_report make_perturbed(const job_operation& job, const job_data& data,
                               const event_reader& events);
  sample_report sweep_perturbed(const job_operation& job, const job_data& data,
                                const perturber& changes, const perturbed_segment& segment);
  /// Writes a sample's tensor to its place in the batch's `output`.
  void resample(const job_operation& job, const resampling& rule, const std::byte* tensor,
                std::uint64_t index, std::uint64_t num_samples, std::byte* output);

  call_costs costs_;
  std::uint64_t peak_scratch_bytes_ = 0;
  backend_settings settings_;
  std::unique_ptr<host_kernels> kernels_;
  job_stream stream_;
  event_store repaired_;
  host_finish finisher_;
  host_scratch unfinished_scratch_;
  std::byte* unfinished_ = nullptr;
  host_scratch plain_scratch_;      ///< Some bins before their map.
  host_scratch placement_scratch_;  ///< Of those bins.
  host_scratch tensor_scratch_;
  plane_resampler resampler_;
  std::vector<std::uint64_t> stored_indices_;
  std::vector<plain_event> noise_;
};

template <class Fill>
sample_report host_worker::through_finisher(const job_operation& job, const job_data& data,
                                            std::uint64_t count, const Fill& fill) {
  if (job.has_map && count > INT32_MAX) {
    return {{fault_kind::too_many_events, 0, static_cast<std::int64_t>(count)}};
  }
  job_data cells = data;
  cells.output = unfinished(job, data.output);
  const sample_report report = fill(cells);
  if (!report.fault) finish(job, data.output);
  return report;
}

/// Sets the outputs of a sample from `first` on to 0.
void pad_sample(const job_operation& job, std::byte* tensor, std::uint64_t first);

}  // namespace densefold::detail

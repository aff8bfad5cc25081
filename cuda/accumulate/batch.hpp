#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "cuda/accumulate/segments.hpp"
#include "cuda/accumulate/ticket.hpp"
#include "cuda/runtime/packed_upload.hpp"

namespace densefold::detail::cuda {

/// Queues a whole job at once: one copy up, a few kernels, and one copy down. Nothing comes back to
/// the host on the way, so it never waits, unless it has to allocate.
class batch_runner {
 public:
  explicit batch_runner(gpu& device) : device_(device), upload_(device) {}

  /// Lays the job out in scratch. Returns false if it does not fit, or would do better as a stream.
  /// If the caller `will_wait`, the host may first wait for the caller's stream.
  bool prepare(const job_operation& job, buffers arguments, const input& in, bool will_wait);
  /// Queues the job that was prepared.
  std::shared_ptr<ticket> queue();
  /// After the wait: copies an output that is in pageable memory.
  void deliver();

  /// Blocks. Returns false if the samples that must be uploaded do not fit.
  bool survey(const survey_operation& op, const input& in, std::span<survey_result> results);

 private:
  void add_inputs(buffers arguments, const input& in, bool will_wait);
  bool is_better_as_a_stream(bool will_wait) const;
  bool lay_out();
  void arrange(arrangement& memory, std::uint64_t num_segments);
  std::shared_ptr<ticket> idle_ticket();
  check_pass start();
  void fill_samples(device_sample* table);
  template <class T>
  const T* argument_on_device(std::size_t argument) const;
  void make_outputs();
  std::shared_ptr<ticket> finish();

  gpu& device_;
  packed_upload upload_;
  std::vector<std::shared_ptr<ticket>> tickets_;

  // The job that is being queued.
  segment_pass pass_;
  std::span<const sample> samples_;
  std::uint64_t num_times_ = 0;
  std::size_t first_part_ = 0;
  std::size_t first_argument_ = 0;  ///< The upload's number for `job_operation::times`.
  std::uint64_t num_events_ = 0;
  event_load load_;
  bool is_captured_ = false;
  buffer output_;
  std::byte* output_on_device_ = nullptr;

  segment_kernels kernels_;
  std::uint64_t segments_at_once_ = 1;
  group_index index_;
  job_status status_;
  std::shared_ptr<ticket> ticket_;
  std::byte* pinned_ = nullptr;
};

}  // namespace densefold::detail::cuda

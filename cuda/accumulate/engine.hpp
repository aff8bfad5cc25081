#pragma once

#include <memory>

#include "cuda/accumulate/batch.hpp"
#include "cuda/stream.hpp"

namespace densefold::detail::cuda {

/// Surveys events where they already are. Events on the host are not worth uploading twice.
class survey_engine {
 public:
  explicit survey_engine(gpu& device) : device_(device), runner_(device) {}

  void run(const survey_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  bool is_for_the_device(const input& in) const;

  gpu& device_;
  batch_runner runner_;
};

/// Runs a job all at once if it fits. If not, it halves the samples until they do, and runs one
/// that does not fit alone as a stream.
class job_engine {
 public:
  explicit job_engine(gpu& device)
      : device_(device), runner_(device), survey_(device), stream_(device) {}

  void run(const job_operation& job, buffers arguments, const input& in, outcome&);
  /// Returns null, and has queued nothing, if the host would have to take part.
  std::shared_ptr<job_ticket> try_to_queue(const job_operation& job, buffers arguments,
                                           const input& in);

  void begin(const job_operation& job, buffers arguments) { stream_.begin(job, arguments); }
  void push(const input& in) { stream_.push(in); }
  void pull(const pull_request& request, stream_progress& progress) {
    stream_.pull(request, progress);
  }

 private:
  bool try_at_once(const job_operation& job, buffers arguments, const input& in);
  void run_in_parts(const job_operation& job, buffers arguments, const input& in);
  void run_sample(const job_operation& job, buffers arguments, const input& in,
                  std::uint64_t index);
  /// Makes one sample's `tensor`, and may leave its padding alone.
  sample_report make_alone(const job_operation& job, buffers arguments, const input& in,
                           std::uint64_t index, const buffer& tensor);

  gpu& device_;
  batch_runner runner_;
  survey_engine survey_;
  stream_engine stream_;
};

}  // namespace densefold::detail::cuda

#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <vector>

#include "dispatch/job/host_worker.hpp"

namespace densefold::detail {

/// Runs jobs and streams for a backend on the host. Where there are enough samples or windows, each
/// thread takes whole ones: most are too small to divide, and the large ones then need no bands.
class host_job : private event_queue, private segment_maker {
 public:
  host_job(backend_settings& settings, host_kernels::factory make);

  void run(const job_operation& job, buffers arguments, const input& in, outcome&);

  void begin(const job_operation& job, buffers arguments);
  void push(const input& in);
  void pull(const pull_request& request, stream_progress& progress);

 private:
  struct thread_state {
    std::unique_ptr<host_worker> worker;
    std::uint64_t failed_task = 0;
    event_fault fault{};
    std::exception_ptr failure{};
    std::uint64_t saturated = 0;
  };

  bool are_worth_sharing(std::uint64_t num_tasks) const;
  /// Calls `task(worker, i)` for each i, which returns a `sample_report`. Returns the fault of
  /// the first task that has one, and the sum of `saturated`.
  template <class Task>
  sample_report share(std::uint64_t num_tasks, const Task& task);
  sample_report make_windows(const job_operation& job, const job_data& data, const slice_grid& grid,
                             std::uint64_t first, std::uint64_t end, const ordered_events& all);
  void hand_in_costs();

  // A stream that keeps the events of its segments.
  intake& seen() override { return held_.seen(); }
  evt_state words() const override { return decoder_.state(); }
  bool take_chunk() override;
  std::uint64_t count_before(std::int64_t time_us) override;
  std::uint64_t first_rank() const override { return held_.first_rank(); }
  void complete(std::uint64_t) override {}
  void make(std::uint64_t first, std::uint64_t end) override;
  void discard_before(std::uint64_t rank) override;

  backend_settings& settings_;
  host_kernels::factory make_;
  host_worker all_threads_;
  std::vector<thread_state> threads_;

  job_stream stream_;
  job_data data_;
  bool is_finished_ = false;
  raw_decoder& decoder_;
  bool is_raw_ = false;
  event_reader lent_;
  event_store held_;
};

}  // namespace densefold::detail

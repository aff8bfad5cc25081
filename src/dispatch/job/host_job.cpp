#include "dispatch/job/host_job.hpp"

#include <algorithm>
#include <atomic>

#include "base/cancellation.hpp"

namespace densefold::detail {

host_job::host_job(backend_settings& settings, host_kernels::factory make)
    : settings_(settings),
      make_(make),
      all_threads_(settings.options, settings.pool, make),
      decoder_(all_threads_.kernels().decoder()) {}

bool host_job::are_worth_sharing(std::uint64_t num_tasks) const {
  return settings_.pool.size() > 1 && num_tasks >= settings_.pool.size();
}

template <class Task>
sample_report host_job::share(std::uint64_t num_tasks, const Task& task) {
  sample_report total;
  if (!are_worth_sharing(num_tasks)) {
    for (std::uint64_t i = 0; i < num_tasks; ++i) {
      throw_if_cancelled();
      const sample_report own = task(all_threads_, i);
      if (!total.fault) total.fault = own.fault;
      total.tally.saturated += own.tally.saturated;
    }
    return total;
  }
  while (threads_.size() < settings_.pool.size()) {
    threads_.push_back({std::make_unique<host_worker>(settings_.options, thread_pool(), make_)});
    ++settings_.costs.allocations;
  }
  // Thread k starts with task k, so that one call warms up every thread's worker.
  std::atomic<std::uint64_t> next = threads_.size();
  settings_.pool.run(threads_.size(), threads_.size(), [&](std::size_t thread) {
    thread_state mine{std::move(threads_[thread].worker), num_tasks};
    try {
      for (std::uint64_t i = thread; i < num_tasks; i = next++) {
        throw_if_cancelled();
        const sample_report own = task(*mine.worker, i);
        mine.saturated += own.tally.saturated;
        if (!own.fault || mine.fault) continue;
        mine.fault = own.fault;
        mine.failed_task = i;
      }
    } catch (...) {
      mine.failure = std::current_exception();
      next = num_tasks;
    }
    threads_[thread] = std::move(mine);
  });
  for (const thread_state& each : threads_) {
    if (each.failure) std::rethrow_exception(each.failure);
    total.tally.saturated += each.saturated;
  }
  total.fault = std::ranges::min_element(threads_, {}, &thread_state::failed_task)->fault;
  return total;
}

void host_job::hand_in_costs() {
  call_costs& costs = settings_.costs;
  std::uint64_t scratch_bytes = all_threads_.hand_in_costs(costs);
  for (const thread_state& each : threads_) scratch_bytes += each.worker->hand_in_costs(costs);
  costs.scratch_bytes = std::max(costs.scratch_bytes, scratch_bytes);
}

void host_job::run(const job_operation& job, buffers arguments, const input& in, outcome&) {
  const std::span reports = arguments[job_operation::reports].as<sample_report>();
  const std::uint64_t num_samples = in.samples.size();
  const bool shares_windows = job.has_windows && !job.is_augmented() &&
                              are_worth_sharing(job.length) && !are_worth_sharing(num_samples) &&
                              (!job.is_time_first || num_samples == 1);
  if (!shares_windows) {
    share(num_samples, [&](host_worker& worker, std::uint64_t i) {
      const sample& own = in.samples[i];
      const sample_report report =
          worker.make_sample(job.for_sample(own), job_data::of(arguments, own.table),
                             reader_of(in, own), i, num_samples);
      reports[i] = report;
      return report;
    });
  }
  for (std::uint64_t i = 0; shares_windows && i < num_samples; ++i) {
    const job_operation own = job.for_sample(in.samples[i]);
    job_data data = job_data::of(arguments, in.samples[i].table);
    data.output += i * job.sample_values() * size_of(job.output_type());
    data.placements += i * job.length;
    sample_report report;
    const ordered_events all = all_threads_.order(own, reader_of(in, in.samples[i]), report);
    if (!report.fault) {
      const slice_grid grid = plan_slices(own.windows, report.events, data.times);
      report.length = std::min(grid.size, job.length);
      const sample_report made = make_windows(own, data, grid, 0, report.length, all);
      report.fault = made.fault;
      report.tally.saturated = made.tally.saturated;
    }
    pad_sample(job, data.output, report.fault ? 0 : report.length);
    reports[i] = report;
  }
  hand_in_costs();
}

sample_report host_job::make_windows(const job_operation& job, const job_data& data,
                                     const slice_grid& grid, std::uint64_t first, std::uint64_t end,
                                     const ordered_events& all) {
  return share(end - first, [&](host_worker& worker, std::uint64_t i) {
    return worker.make_window(job, data, grid, first + i, (first + i) % job.length, all);
  });
}

void host_job::begin(const job_operation& job, buffers arguments) {
  data_ = job_data::of(arguments, 0);
  stream_.begin(job, data_.times, data_.placements);
  if (stream_.needs_segments()) {
    stream_.use(*this, *this);
    held_.begin(job.cells.sensor, job.cells.rules);
    decoder_.begin();
  } else {
    host_kernels& kernels = all_threads_.kernels();
    stream_.use(kernels, kernels);
    job_data cells = data_;
    cells.output = all_threads_.unfinished(job, data_.output);
    kernels.begin(stream_.job(), cells);
  }
  is_finished_ = stream_.needs_segments() || !job.is_one_tensor();
  hand_in_costs();
}

void host_job::push(const input& in) {
  stream_.push();
  if (!stream_.needs_segments()) return all_threads_.kernels().attach(in);
  is_raw_ = is_raw(in.encoding);
  if (is_raw_) decoder_.attach(in);
  lent_ = is_raw_ ? event_reader{} : reader_of(in);
}

void host_job::pull(const pull_request& request, stream_progress& progress) {
  stream_.pull(request, progress);
  if (!is_finished_ && progress.num_made > 0) {
    all_threads_.finish(stream_.job(), data_.output);
    is_finished_ = true;
  }
  hand_in_costs();
}

bool host_job::take_chunk() {
  // Few enough that a long push does not swell the store.
  constexpr std::uint64_t block_events = 1 << 16;
  if (seen().fault) return false;
  if (lent_.count == 0 && is_raw_) lent_ = decoder_.next();
  if (lent_.count == 0) return false;
  const std::uint64_t size = std::min(lent_.count, block_events);
  held_.append(lent_.subrange(0, size), all_threads_.costs());
  lent_ = lent_.subrange(size, lent_.count);
  return true;
}

std::uint64_t host_job::count_before(std::int64_t time_us) {
  held_.sort(all_threads_.costs());
  return held_.count_before(time_us);
}

void host_job::discard_before(std::uint64_t rank) {
  if (rank > held_.first_rank() && rank < held_.end_rank()) held_.sort(all_threads_.costs());
  held_.discard_before(rank);
}

void host_job::make(std::uint64_t first, std::uint64_t end) {
  const job_operation& job = stream_.job();
  held_.sort(all_threads_.costs());
  const ordered_events all{held_.events(held_.first_rank(), held_.end_rank()), held_.first_rank()};
  const sample_report made = job.has_windows
                                 ? make_windows(job, data_, stream_.grid(), first, end, all)
                                 : all_threads_.make_segment(job, data_, all.events);
  if (made.fault) seen().fault = made.fault;
  seen().tally.saturated += made.tally.saturated;
}

}  // namespace densefold::detail

#include "core/thread_pool.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <system_error>
#include <thread>

#include "core/cancellation.hpp"
#include "core/stop_signals.hpp"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/lsan_interface.h>
#endif

namespace densefold::detail {
namespace {

/// How many forks lie between the process that loaded the library and this one.
unsigned fork_depth() {
  static std::atomic<unsigned> depth = [] {
    pthread_atfork(nullptr, nullptr, [] { ++depth; });
    return 0U;
  }();
  return depth.load(std::memory_order_relaxed);
}

/// A count of signals, for one waiting thread. `std::atomic::wait` would do, but that it shares a
/// process-wide table with other waiters, whose state a fork would inherit.
class alignas(64) doorbell {
 public:
  void ring() {
    rings_.fetch_add(1);
    if (asleep_.load()) syscall(SYS_futex, &rings_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
  }

  void wait() {
    // The rounds of one call follow each other sooner than a sleeping thread could be woken.
    constexpr std::chrono::microseconds patience{100};
    const auto give_up = std::chrono::steady_clock::now() + patience;
    while (!has_rung() && std::chrono::steady_clock::now() < give_up) std::this_thread::yield();
    while (!has_rung()) {
      asleep_.store(true);
      // A caller that has done its share must still notice if the call is cancelled.
      constexpr timespec nap{0, 50'000'000};
      const timespec* const limit = cancel_scope::current() != nullptr ? &nap : nullptr;
      syscall(SYS_futex, &rings_, FUTEX_WAIT_PRIVATE, heard_, limit, nullptr, 0);
      asleep_.store(false);
      is_cancelled();
    }
    ++heard_;
  }

 private:
  bool has_rung() const { return rings_.load() != heard_; }

  std::atomic<std::uint32_t> rings_ = 0;
  std::atomic<bool> asleep_ = false;
  std::uint32_t heard_ = 0;
};

}  // namespace

class thread_pool::crew {
 public:
  crew() = default;
  crew(const crew&) = delete;
  crew& operator=(const crew&) = delete;

  ~crew() {
    stopping_ = true;
    for (worker& each : workers_) each.start.ring();
    for (worker& each : workers_) each.thread.join();
  }

  bool belongs_to_parent() const { return fork_depth_ != fork_depth(); }

  /// Returns how many threads there are for a round: fewer than asked if the system refuses more.
  unsigned hire(unsigned num_threads, call_costs& costs) {
    while (workers_.size() + 1 < num_threads && !refused_) {
      worker& hired = workers_.emplace_back();
      try {
        hired.thread = std::thread(&crew::serve, this, &hired.start, workers_.size());
        ++costs.allocations;
      } catch (const std::system_error&) {
        workers_.pop_back();
        refused_ = true;
      }
    }
    return std::min<unsigned>(num_threads, workers_.size() + 1);
  }

  void run(unsigned num_threads, std::size_t num_tasks, const void* task, task_function call) {
    task_ = task;
    call_ = call;
    scope_ = cancel_scope::current();
    num_tasks_ = num_tasks;
    next_task_.store(num_threads, std::memory_order_relaxed);
    busy_workers_.store(num_threads - 1, std::memory_order_relaxed);
    for (unsigned i = 1; i < num_threads; ++i) workers_[i - 1].start.ring();
    work_from(0);
    if (num_threads > 1) done_.wait();
  }

 private:
  struct worker {
    doorbell start;
    std::thread thread;
  };

  void work_from(std::size_t first_task) {
    for (std::size_t i = first_task; i < num_tasks_;
         i = next_task_.fetch_add(1, std::memory_order_relaxed)) {
      call_(task_, i);
    }
  }

  void serve(doorbell* start, std::size_t first_task) {
    pthread_setname_np(pthread_self(), "densefold");
    // Ctrl-C is for the program's own threads, which may be holding it back.
    block_stop_signals();
    for (start->wait(); !stopping_; start->wait()) {
      cancel_scope::help_with(scope_);
      work_from(first_task);
      cancel_scope::help_with(nullptr);
      if (busy_workers_.fetch_sub(1, std::memory_order_acq_rel) == 1) done_.ring();
    }
  }

  doorbell done_;
  std::deque<worker> workers_;
  const void* task_ = nullptr;
  task_function call_ = nullptr;
  cancel_scope* scope_ = nullptr;
  std::size_t num_tasks_ = 0;
  std::atomic<std::size_t> next_task_ = 0;
  std::atomic<unsigned> busy_workers_ = 0;
  unsigned fork_depth_ = fork_depth();
  bool stopping_ = false;
  bool refused_ = false;
};

thread_pool::thread_pool(unsigned size, call_costs& costs) : size_(size), costs_(costs) {}

thread_pool::~thread_pool() { forget_parents_threads(); }

void thread_pool::run_round(unsigned num_threads, std::size_t num_tasks, const void* task,
                            task_function call) {
  forget_parents_threads();
  if (!crew_) crew_ = std::make_unique<crew>();
  const auto wanted = static_cast<unsigned>(std::min<std::size_t>({num_threads, size_, num_tasks}));
  crew_->run(crew_->hire(wanted, costs_), num_tasks, task, call);
  ++costs_.launches;
}

// A child has none of its parent's threads, so joining them would hang. Their records are leaked.
void thread_pool::forget_parents_threads() {
  if (!crew_ || !crew_->belongs_to_parent()) return;
  [[maybe_unused]] const crew* leaked = crew_.release();
#if defined(__SANITIZE_ADDRESS__)
  __lsan_ignore_object(leaked);
#endif
}

}  // namespace densefold::detail

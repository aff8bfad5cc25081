#include "base/thread_pool.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <string>
#include <system_error>
#include <thread>

#include "base/cancellation.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/lsan_interface.h>
#endif

namespace densefold::detail {
namespace {

namespace fs = std::filesystem;

/// A file that is missing, or says "max" or -1, sets no quota.
std::optional<unsigned> quota_in(const fs::path& folder) {
  std::int64_t quota_us = 0;
  std::int64_t period_us = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota_us >> period_us)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota_us;
    std::ifstream(folder / "cpu.cfs_period_us") >> period_us;
  }
  if (quota_us <= 0 || period_us <= 0) return std::nullopt;
  return static_cast<unsigned>(std::min<std::int64_t>((quota_us - 1) / period_us + 1, max_threads));
}

unsigned affinity_count() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
  return std::clamp(std::thread::hardware_concurrency(), 1U, max_threads);
}

std::optional<unsigned> threads_from_environment() {
  const char* value = std::getenv("DENSEFOLD_THREADS");
  if (value == nullptr || *value == '\0') return std::nullopt;
  const std::optional<unsigned> count = integer_in<unsigned>(value);
  if (!count || *count > max_threads) {
    fail<argument_error>("DENSEFOLD_THREADS is \"", value, "\": expected a number from 1 to ",
                         max_threads, ", or 0 to choose automatically");
  }
  return *count == 0 ? std::nullopt : count;
}

}  // namespace

std::optional<unsigned> cgroup_cpu_quota(const fs::path& root) {
  std::optional<unsigned> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  // Each line is "id:controllers:path". Version 2 names no controllers.
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    if (!controllers.empty() && concat(',', controllers, ',').find(",cpu,") == std::string::npos) {
      continue;
    }
    const fs::path mount = root / "sys/fs/cgroup" / controllers;
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const std::optional<unsigned> quota = quota_in(mount / group)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return tightest;
}

unsigned thread_count(unsigned requested) {
  if (requested > max_threads) {
    fail<argument_error>(setting("threads", requested), ": expected at most ", max_threads);
  }
  if (requested > 0) return requested;
  if (const std::optional<unsigned> chosen = threads_from_environment()) return *chosen;
  static const unsigned quota = cgroup_cpu_quota().value_or(max_threads);
  return std::min(affinity_count(), quota);
}

namespace {

/// How many forks lie between the process that loaded the library and this one.
unsigned fork_depth() {
  static std::atomic<unsigned> depth = [] {
    pthread_atfork(nullptr, nullptr, [] { ++depth; });
    return 0U;
  }();
  return depth.load(std::memory_order_relaxed);
}

void spin_once() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// A counting semaphore for one waiting thread. `std::atomic::wait` will not do: it shares a
/// process-wide table with other waiters, whose state a fork would inherit.
class alignas(64) semaphore {
 public:
  void post() {
    posts_.fetch_add(1);
    if (asleep_.load()) syscall(SYS_futex, &posts_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
  }

  /// Calls `pause` between the first few looks.
  void wait(void (*pause)()) {
    // Spin first: the rounds of one call follow each other faster than a sleeping thread can wake.
    constexpr std::chrono::microseconds patience{100};
    const auto give_up = std::chrono::steady_clock::now() + patience;
    while (!is_posted() && std::chrono::steady_clock::now() < give_up) pause();
    while (!is_posted()) {
      asleep_.store(true);
      // A caller that has done its share must still notice if the call is cancelled.
      constexpr timespec nap{0, 50'000'000};
      const timespec* const limit = cancel_scope::current() != nullptr ? &nap : nullptr;
      syscall(SYS_futex, &posts_, FUTEX_WAIT_PRIVATE, taken_, limit, nullptr, 0);
      asleep_.store(false);
      is_cancelled();
    }
    ++taken_;
  }

 private:
  bool is_posted() const { return posts_.load() != taken_; }

  std::atomic<std::uint32_t> posts_ = 0;
  std::atomic<bool> asleep_ = false;
  std::uint32_t taken_ = 0;
};

}  // namespace

class thread_pool::workers {
 public:
  workers() = default;
  workers(const workers&) = delete;
  workers& operator=(const workers&) = delete;

  ~workers() {
    stopping_ = true;
    for (worker& each : workers_) each.wake.post();
    for (worker& each : workers_) each.thread.join();
  }

  bool belongs_to_parent() const { return fork_depth_ != fork_depth(); }

  /// Returns how many threads there are for a round: fewer than asked if the system refuses more.
  unsigned start(unsigned num_threads, call_costs& costs) {
    while (workers_.size() + 1 < num_threads && !refused_) {
      worker& added = workers_.emplace_back();
      try {
        added.thread = std::thread(&workers::serve, this, &added, workers_.size());
        ++costs.allocations;
        done_.wait(spin_once);  // Or else a later, warm call would pay for the thread's start.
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
    unfinished_.store(num_threads, std::memory_order_relaxed);
    for (unsigned i = 1; i < num_threads; ++i) {
      workers_[i - 1].has_offer.store(true, std::memory_order_release);
      workers_[i - 1].wake.post();
    }
    work_from(0);
    // On a busy machine, a worker may wait milliseconds for a core.
    unsigned num_done = 1;
    for (unsigned i = 1; i < num_threads; ++i) {
      if (!workers_[i - 1].take_offer()) continue;
      call_(task_, i);
      ++num_done;
    }
    if (unfinished_.fetch_sub(num_done, std::memory_order_acq_rel) == num_done) return;
    // If the caller yielded, a busy process would have its core for a whole time slice.
    done_.wait(spin_once);
  }

 private:
  struct worker {
    bool take_offer() { return has_offer.exchange(false, std::memory_order_acquire); }

    semaphore wake;
    /// Its first task of the round is not begun. The worker or the caller takes it.
    std::atomic<bool> has_offer = false;
    std::thread thread;
  };

  void work_from(std::size_t first_task) {
    for (std::size_t i = first_task; i < num_tasks_;
         i = next_task_.fetch_add(1, std::memory_order_relaxed)) {
      call_(task_, i);
    }
  }

  void serve(worker* self, std::size_t first_task) {
    pthread_setname_np(pthread_self(), "densefold");
    // Leave Ctrl-C to the program's own threads, which may have blocked it for now.
    block_stop_signals();
    done_.post();
    const auto wait = [self] { self->wake.wait([] { std::this_thread::yield(); }); };
    for (wait(); !stopping_; wait()) {
      if (!self->take_offer()) continue;
      cancel_scope::help_with(scope_);
      work_from(first_task);
      cancel_scope::help_with(nullptr);
      if (unfinished_.fetch_sub(1, std::memory_order_acq_rel) == 1) done_.post();
    }
  }

  semaphore done_;
  std::deque<worker> workers_;
  const void* task_ = nullptr;
  task_function call_ = nullptr;
  cancel_scope* scope_ = nullptr;
  std::size_t num_tasks_ = 0;
  std::atomic<std::size_t> next_task_ = 0;
  std::atomic<unsigned> unfinished_ = 0;  ///< Threads of the round, the caller included.
  unsigned fork_depth_ = fork_depth();
  std::atomic<bool> stopping_ = false;
  bool refused_ = false;
};

struct thread_pool::state {
  ~state() { forget_parents_threads(); }

  // A child has none of its parent's threads, so joining them would hang. Their records are leaked.
  void forget_parents_threads() {
    if (!threads || !threads->belongs_to_parent()) return;
    [[maybe_unused]] const workers* leaked = threads.release();
#if defined(__SANITIZE_ADDRESS__)
    __lsan_ignore_object(leaked);
#endif
  }

  /// During a round, one more than the process's `fork_depth`. So a child does not mistake a round
  /// that was under way in its parent for one of its own.
  std::atomic<unsigned> busy_in = 0;
  std::unique_ptr<workers> threads;
};

thread_pool::thread_pool(unsigned size)
    : size_(size), state_(size > 1 ? std::make_shared<state>() : nullptr) {}

bool thread_pool::try_round(unsigned num_threads, std::size_t num_tasks, const void* task,
                            task_function call) const {
  const unsigned process = fork_depth() + 1;
  if (state_->busy_in.exchange(process) == process) return false;
  const auto release = [](state* used) { used->busy_in = 0; };
  const std::unique_ptr<state, decltype(release)> round(state_.get(), release);

  round->forget_parents_threads();
  if (!round->threads) round->threads = std::make_unique<workers>();
  call_costs uncounted;
  call_costs& costs = costs_ != nullptr ? *costs_ : uncounted;
  round->threads->run(round->threads->start(num_threads, costs), num_tasks, task, call);
  ++costs.launches;
  return true;
}

}  // namespace densefold::detail

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/bench/fixed_text.hpp"
#include "cli/bench/peak_memory.hpp"
#include "cli/bench/timing.hpp"
#include "cli/bench/workloads/workload.hpp"
#include "densefold/error.hpp"

namespace densefold::cli::bench {

/// A backend, and where its data lives.
struct contender {
  std::string backend{};
  context_options options{};
  std::optional<memory_kind> data{};  ///< By default, what suits the backend.
};

/// What a trusted backend gives for a problem.
struct answer {
  answer(const problem& task, context& trusted);

  std::uint64_t size_bytes() const;

  std::string source;  ///< The backend's name.
  std::vector<std::vector<std::byte>> outputs;
};

/// Thrown when a contender's result differs from the `answer`.
struct wrong_result : backend_error {
  using backend_error::backend_error;
};

/// The timed calls are divided among this many turns, unless there are fewer calls.
inline constexpr std::size_t turns_per_run = 6;

struct schedule {
  call_quota warmup;
  call_quota timed;
  /// For `bench all`, which has too many measurements to start CUDA for each. They are made in this
  /// process, without the peak of memory and the memcpy baseline. A contender that fails drops out,
  /// and the others are compared only with the first.
  bool is_overview = false;
  /// Only the turns are wanted, since an earlier run has checked the results.
  bool is_rematch = false;
};

/// The timings and costs of one contender on one problem. It can be copied as bytes.
struct measurement {
  fixed_text backend{};
  fixed_text first_ran_on{};
  fixed_text ran_on{};  ///< The backends that ran the timed calls, joined by '+'.
  fixed_text gpu{};     ///< Empty unless this process used a GPU.
  memory_kind data = memory_kind::host;
  bool is_remote = false;
  bool is_checked = false;  ///< False for a backend that computes nothing, and in a rematch.

  double open_seconds = 0;
  double place_seconds = 0;
  double first_call_seconds = 0;
  double memcpy_seconds = 0;
  call_times times{};  ///< Covers only the timed calls that did not fail.
  std::array<double, turns_per_run> turn_medians{};
  std::size_t num_turns = 0;  ///< Those in which a call succeeded.

  std::uint64_t warmup_calls = 0;
  std::uint64_t timed_calls = 0;
  std::uint64_t failures = 0;  ///< Among the timed calls.
  fixed_text first_failure{};

  /// Summed over the timed calls that did not fail, except that `scratch_bytes` is their maximum.
  call_costs costs{};
  std::optional<std::uint64_t> peak_memory_bytes{};

  double per_call(std::uint64_t total) const {
    return static_cast<double>(total) / static_cast<double>(timed_calls - failures);
  }
};

/// One contender's calls on one problem, in steps, so that several contenders can take turns. The
/// first call and the peak of memory are the contender's own only in a fresh process.
///
/// Throws `wrong_result` if the first or the last call gives one. Also throws if an untimed call
/// fails, or if every timed call does.
class timed_run {
 public:
  /// Opens the backend, places the data, checks a first call, and warms up. The arguments are
  /// borrowed.
  timed_run(const problem& task, const answer& expected, const contender& who,
            const schedule& plan);
  timed_run(const timed_run&) = delete;
  timed_run& operator=(const timed_run&) = delete;

  /// Call this `turns_per_run` times, and then `finish`.
  void take_turn();
  measurement finish();

 private:
  context open(const contender& who);
  const report& last_report() const;
  void time_call();
  void check(std::string_view which_call);
  void poison();

  const problem& task_;
  const answer& expected_;
  const schedule& plan_;
  measurement found_;
  std::size_t turns_taken_ = 0;
  bool has_last_failed_ = false;
  std::vector<std::string> ran_on_;

  // These two are allocated before the peak is watched, so that they add nothing to it.
  std::vector<double> seconds_;   ///< Has room for every timed call.
  std::vector<std::byte> piece_;  ///< Outputs are checked a piece at a time.
  std::optional<peak_memory> peak_;

  context ctx_;
  trial trial_;
};

}  // namespace densefold::cli::bench

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/bench/fixed_text.hpp"
#include "cli/bench/timing.hpp"
#include "cli/bench/workload.hpp"

namespace densefold::cli::bench {

/// A backend, and where its data lives.
struct contender {
  std::string backend{};
  context_options options{};
  std::optional<memory_kind> data{};  ///< By default, what suits the backend.
};

struct schedule {
  call_quota warmup;
  call_quota timed;
};

/// The timings and costs of one contender on one workload. It can be copied as bytes.
struct measurement {
  fixed_text backend{};
  fixed_text first_ran_on{};
  fixed_text ran_on{};  ///< The backends that ran the timed calls, joined by '+'.
  fixed_text gpu{};     ///< Empty unless this process used a GPU.
  memory_kind data = memory_kind::host;
  bool is_remote = false;
  bool is_checked = false;  ///< False only for a backend that computes nothing.

  double open_seconds = 0;
  double place_seconds = 0;
  double first_call_seconds = 0;
  double memcpy_seconds = 0;
  call_times times{};  ///< Covers only the timed calls that did not fail.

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

/// The first call and the peak of memory are the contender's own only in a fresh process. Throws if
/// the result of the first or the last call is wrong, if a call that is not timed fails, or if all
/// that are timed do.
measurement measure(const workload& work, const contender& who, const schedule& plan);

}  // namespace densefold::cli::bench

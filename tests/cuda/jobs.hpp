#pragma once

// Accumulations in the seam's terms, made at random and run in pushes or in steps.

#include <cstddef>
#include <vector>

#include "dispatch/backend.hpp"
#include "events/streams.hpp"

namespace densefold::test {

struct job {
  detail::accumulate_operation op{};
  std::vector<detail::slice> slices{};
  stream input{};  ///< With raw words, what dispatch/operations/evt_words.hpp makes of them.
  std::vector<std::size_t> push_ends{};  ///< In events, or in words.

  detail::encoding format = detail::encoding::records;
  std::vector<std::byte> words{};
  detail::evt_state words_leave{};

  /// In events, or in words.
  std::size_t size() const;
  std::size_t size_bytes() const;
  /// The same events as records, in one push.
  job decoded() const;
};

/// Awkward events in up to 40 slices, which may miss either end, leave gaps or overlap.
job random_job(random_source& random, std::int64_t num_events);
/// With sorted times and long slices, so that whole tiles need no repair and cross no edge.
job calm_job(random_source& random, std::int64_t num_events);

/// Likewise from words of every type, in any order. The first ones cannot be placed, the clock
/// wraps and sometimes falls back, and some stretches hold 12 events a word.
job random_raw_job(random_source& random, detail::encoding format, std::int64_t num_words);

struct placement {
  memory_kind input = memory_kind::host;
  memory_kind output = memory_kind::host;
};

struct answer {
  detail::outcome found{};
  values output{};
  bool has_outside_windows = true;  ///< A stream does not tally them.
};

detail::outcome run_in_pushes(context& ctx, const detail::operation& op, detail::buffers arguments,
                              const job& work, memory_kind memory);

answer accumulate(context& ctx, const job& work, placement where = {});

/// As a stream. Also checks the place and the time of each pause.
answer accumulate_in_steps(context& ctx, const job& work, placement where = {});

/// Compares with the reference's answer for the whole array. Returns the fault that it found.
detail::fault_kind expect_as_the_reference(const job& work, const answer& actual);

}  // namespace densefold::test

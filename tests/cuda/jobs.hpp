#pragma once

// Jobs that are made at random, and run as one call or as a stream.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "events/streams.hpp"

namespace densefold::test {

struct job {
  events::representation what{};  ///< Its rules are replaced by `rules`.
  events::input_rules rules{};
  stream input{};  ///< With raw words, what dispatch/operations/evt_words.hpp makes of them.
  std::vector<std::size_t> push_ends{};  ///< In events, or in words.

  std::optional<events::raw_format> format{};
  std::vector<std::byte> words{};
  events::raw_tally raw{};

  /// In events, or in words.
  std::size_t size() const;
};

/// Awkward events in up to 40 outputs, which may miss either end, leave gaps or overlap.
job random_job(random_source& random, std::int64_t num_events);
/// With sorted times and long slices, so that whole tiles need no repair and cross no edge.
job calm_job(random_source& random, std::int64_t num_events);

/// Likewise from words of every type, in any order. The first ones cannot be placed, the clock
/// wraps and sometimes falls back, and some stretches hold 12 events a word.
job random_raw_job(random_source& random, events::raw_format format, std::int64_t num_words);

enum class route : std::uint8_t {
  call,
  recording,  ///< A stream whose windows wait for late events, and so are those of a call.
  live,
};

struct run_options {
  test::route route = route::call;
  memory_kind input = memory_kind::host;
  memory_kind output = memory_kind::host;
};

struct answer {
  values output{};
  std::vector<interval> windows{};
  event_tally tally{};
  events::raw_tally raw{};
  std::string error{};  ///< Of a `data_error`.
};

answer run(context& ctx, const job& work, const run_options& way);

/// Runs the job, and compares with the reference. Returns the error that the reference found.
std::string expect_as_the_reference(context& ctx, const job& work, const run_options& way);

}  // namespace densefold::test

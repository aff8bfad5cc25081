#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "densefold/events/raw.hpp"
#include "io/read/input_file.hpp"

// The warnings and errors that all formats share.
namespace densefold::detail {

inline constexpr const char* cut_in_header = "the file was cut short inside its header";
inline constexpr const char* file_shrank = "the file shrank while it was being read";
inline constexpr const char* never_gives_a_time =
    "the data never gives a time; the header may not belong to it";

/// How many streams or datasets a message lists.
inline constexpr std::size_t max_listed = 8;

/// Throws `data_error` because the file is `what`: a format that may be valid, but is not
/// supported.
[[noreturn]] void refuse(const input_file& file, std::string_view what);

template <class... Parts>
[[noreturn]] void fail_as_damaged(const input_file& file, std::uint64_t offset,
                                  const Parts&... why) {
  fail<data_error>(file.name(), " is damaged at byte ", offset, ": ", compose(why...));
}

/// The warning for a file that ends inside a `piece`, such as a word.
inline std::string cut_short(std::uint64_t partial_bytes, std::string_view piece) {
  return concat("the file was cut short: ignored ", counted(partial_bytes, "byte"),
                " of a partial ", piece);
}

/// The warning for a file that holds fewer events than its header claims.
inline std::string cut_after(std::uint64_t num_held, std::uint64_t num_claimed) {
  return concat("the file was cut short: it holds ", num_held, " of its ",
                counted(num_claimed, "event"));
}

inline void warn_of(const events::raw_tally& tally, std::vector<message>& warnings) {
  if (tally.unplaced_events > 0) {
    warnings.push_back(concat("skipped ", counted(tally.unplaced_events, "event"),
                              " at the start, before the stream gave a time and a position"));
  }
  if (tally.clock_setbacks > 0) {
    warnings.push_back(concat("the sensor's clock goes back ",
                              counted(tally.clock_setbacks, "time"),
                              " without wrapping; the data may be damaged"));
  }
  if (tally.runaway_events > 0) {
    warnings.push_back(concat("held ", counted(tally.runaway_events, "event"),
                              " at x = 65535, where vectors ran past it; the data is damaged"));
  }
}

/// Throws `data_error` because the header ends before it has said what the file holds.
[[noreturn]] inline void fail_in_cut_header(const input_file& file) {
  fail<data_error>(file.name(), " was cut short inside its header");
}

}  // namespace densefold::detail

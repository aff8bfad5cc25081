#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "densefold/events/raw.hpp"
#include "io/read/input_file.hpp"

// How every format tells what is wrong with a file.
namespace densefold::detail {

inline constexpr const char* cut_in_header = "the file was cut short inside its header";
inline constexpr const char* file_shrank = "the file shrank while it was being read";
inline constexpr const char* never_gives_a_time =
    "the data never gives a time; the header may not belong to it";

/// The warning for a file that ends inside a `piece`, such as a word.
std::string cut_short(std::uint64_t partial_bytes, std::string_view piece);

void warn_of(const events::raw_tally& tally, std::vector<message>& warnings);

/// The file is `what`, which may be sound, but is not read.
[[noreturn]] void refuse(const input_file& file, std::string_view what);

/// The header ends before it has said what the file holds.
[[noreturn]] void fail_in_cut_header(const input_file& file);

template <class... Parts>
[[noreturn]] void fail_as_damaged(const input_file& file, std::uint64_t offset,
                                  const Parts&... why) {
  fail<data_error>(file.name(), " is damaged at byte ", offset, ": ", compose(why...));
}

}  // namespace densefold::detail

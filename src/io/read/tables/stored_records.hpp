#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "io/read/input_file.hpp"
#include "io/read/tables/stored_values.hpp"

namespace densefold::detail {

struct event_block;

/// An event's fields as little-endian numbers in a record.
struct record_format {
  struct field {
    std::size_t offset = 0;
    dtype type = dtype::uint8;
  };

  std::size_t record_bytes = 0;
  std::array<field, 4> fields{};  ///< By `event_field`.
  time_scale scale{};
  polarity_code polarities{};
};

/// Records that follow one another in a file.
struct stored_records {
  stored_records without_first(std::uint64_t skipped) const {
    return {file, offset + skipped * format.record_bytes, count - std::min(skipped, count), format};
  }

  const input_file* file = nullptr;
  std::uint64_t offset = 0;
  std::uint64_t count = 0;
  record_format format{};
};

/// Converts whole records by the fastest path. Returns false if any value needs an error or a
/// warning, and `out` is then unspecified.
[[nodiscard]] bool try_convert_records(std::string_view records, const record_format& format,
                                       event_block out);

}  // namespace densefold::detail

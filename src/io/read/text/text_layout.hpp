#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/read/tables/table_source.hpp"

namespace densefold::detail {

/// No line is longer, and the first row starts within twice this.
inline constexpr std::size_t max_text_line_bytes = input_file::block_bytes / 2;

/// How a text file holds its events, as its first block and the options tell.
struct text_layout {
  char separator = ',';  ///< A space is any run of blanks.
  /// A row has this many fields. Empty ones may follow.
  std::size_t min_fields = 4;
  std::size_t max_fields = 4;
  column_indices indices{0, 1, 2, 3};
  time_scale scale{};
  polarity_code polarities{};
  std::optional<events::sensor_size> sensor{};
  std::uint64_t lines_above = 0;
};

/// Consumes all that lies above the first row. Throws `data_error` if the layout is ambiguous.
text_layout find_text_layout(input_file& file, const io::open_options& options);

}  // namespace densefold::detail

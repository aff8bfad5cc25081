#pragma once

// Events in text. text_layout.cpp infers the layout, text_rows.cpp parses rows, and text.cpp reads
// the file with those.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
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

/// A position in a text file, at the start of a line.
struct text_progress {
  std::uint64_t offset = 0;
  std::uint64_t lines = 0;
  std::int64_t last_us = INT64_MIN;
};

/// Turns lines into events. Each thread needs its own.
class text_row_reader {
 public:
  /// Both must outlive it. The file only gives its name to errors.
  text_row_reader(const input_file& file, const text_layout& layout)
      : file_(&file), layout_(&layout) {}

  /// Takes whole lines off `text` until `out` is full, and returns the number of events. Throws
  /// `data_error` for a line that is no row, no comment and not blank.
  std::size_t read(std::string_view& text, bool is_end_of_file, event_block out);

  text_progress progress;
  value_tally outliers;
  /// The last line of the file, if that seems cut short and was ignored.
  std::optional<std::string> cut_line;

 private:
  /// t in microseconds, x, y and p.
  using row_values = std::array<std::int64_t, 4>;

  std::size_t take_plain_rows(std::string_view& text, event_block out, std::size_t count);
  std::optional<row_values> read_row(std::string_view line, bool is_unterminated);
  std::size_t needed_fields() const;
  bool seems_cut() const;
  std::int64_t time_us() const;
  std::int64_t whole_number(event_field field) const;
  std::string_view text_of(event_field field) const { return fields_[layout_->indices[field]]; }

  [[noreturn]] void fail_in_field(event_field field, const message& why) const;
  [[noreturn]] void fail_in_line(const message& why) const;

  const input_file* file_;
  const text_layout* layout_;
  std::vector<std::string_view> fields_;
};

}  // namespace densefold::detail

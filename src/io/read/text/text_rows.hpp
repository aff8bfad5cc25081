#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/read/text/text_layout.hpp"

namespace densefold::detail {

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

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

// Text's lines, their fields, and the numbers in those.
namespace densefold::detail {

/// Takes a line off `text`, and returns it without its LF, CR LF or CR. Nothing if the line may
/// continue after `text`, which is never so if `is_end_of_file`.
std::optional<std::string_view> take_text_line(std::string_view& text, bool is_end_of_file);

/// What follows the "#", "%" or "//" of a comment. Nothing for any other line.
std::optional<std::string_view> comment_in(std::string_view line);

/// The characters that may separate fields, in the order in which to try them. A comma comes after
/// the first three, because in a line with one of those it is a decimal comma.
inline constexpr std::string_view text_separators = ";\t|, ";

/// Whether the fields are "0", "1", "2" and so on, as pandas names columns that have no names.
bool is_numbering(std::span<const std::string_view> fields);

/// Gives the fields without their quotes and blanks. A space as `separator` is any run of blanks.
void split_fields(std::string_view line, char separator, std::vector<std::string_view>& fields);

/// A separator may also stand before or inside a name's brackets, as in "time [s]" and "polarity
/// (0=off, 1=on)". This joins such parts, which must lie in one line.
void join_units_to_names(std::vector<std::string_view>& names, char separator);

/// The number of fields up to the last that is not empty.
std::size_t filled_size(const std::vector<std::string_view>& fields);

/// From "-12", "0.5", "0,5", "6.5e-05", "true" or "false".
std::optional<double> parse_number(std::string_view text);

/// Whether a number fits a column with thousands separators. "2,999" and "311.175" do; "0.125" and
/// "1234" do not.
bool could_be_grouped(std::string_view number);

/// A time as it was written. A double would lose digits: it has 15 or 16, and Unix times in
/// nanoseconds have 19. It would also round a half, such as 0.0000005 s, unpredictably.
class decimal {
 public:
  struct rounded {
    std::int64_t value = 0;
    bool is_exact = true;
  };

  /// Like `parse_number`, but does not take "true" or "false".
  static std::optional<decimal> parse(std::string_view text);

  /// The integer nearest to this times 10^power, with halves away from 0. Nothing from 10^18 up.
  std::optional<rounded> times_power_of_ten(int power) const;

 private:
  std::uint64_t digits_ = 0;  ///< The first 19 significant digits.
  std::int64_t exponent_ = 0;
  bool is_negative_ = false;
  bool has_more_digits_ = false;
};

}  // namespace densefold::detail

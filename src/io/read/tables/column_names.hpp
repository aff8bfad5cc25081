#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "densefold/io/reader.hpp"
#include "io/read/input_file.hpp"

// Which column of a table holds what, by the names that people give them.
namespace densefold::detail {

enum event_field : std::size_t { t_field, x_field, y_field, p_field };
inline constexpr std::string_view field_letters = "txyp";

/// The column of each `event_field`.
using column_indices = std::array<std::size_t, 4>;
using column_names = std::span<const std::string_view>;

/// How many of the four fields have a column, such as "timestamp (s)", "X" or "event_polarity".
std::size_t count_named_fields(column_names names);

/// Throws `data_error` if a field has no column, or several.
column_indices indices_by_name(const input_file& file, column_names names);

/// From a sentence that mentions each field once: "Format is time (float s), x, y, polarity".
std::optional<column_indices> indices_by_mention(std::string_view sentence);

/// From the option `columns`. Throws `argument_error` if it does not fit the table.
column_indices indices_by_option(const input_file& file, std::string_view columns,
                                 std::size_t num_columns);

/// The unit in a time's name, as in "t_us" and "Time [ms]". Throws `data_error` for an unsupported
/// unit, such as minutes.
std::optional<io::time_unit> unit_by_name(const input_file& file, std::string_view name);

/// The unit in a sentence about time, such as "timestamps are in milliseconds". A sentence with a
/// number is taken to be about something else, as "exposure time: 20 ms" is.
std::optional<io::time_unit> unit_by_mention(std::string_view sentence);

/// What a column says about a window.
enum class time_role : std::uint8_t { start, end, duration, moment };

/// From a name such as "startTime_usec", "to" or "timestamp".
std::optional<time_role> time_role_of(std::string_view name);
inline bool is_time_name(std::string_view name) { return time_role_of(name).has_value(); }
/// Whether a name has a word for time, or a unit of time.
bool mentions_time(std::string_view name);
/// Whether a cell could be in a row of units, such as "us", "[ms]" or "".
bool is_unit_or_blank(std::string_view cell);

/// As in "x,y,p,t".
std::string to_string(const column_indices& indices);

}  // namespace densefold::detail

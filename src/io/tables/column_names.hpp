#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "densefold/io/reader.hpp"
#include "io/input_file.hpp"

// Which column of a table holds what, by the names that people give them.
namespace densefold::detail {

enum event_field : std::size_t { t_field, x_field, y_field, p_field };
inline constexpr std::string_view field_letters = "txyp";

/// The column of each `event_field`.
using column_places = std::array<std::size_t, 4>;
using column_names = std::span<const std::string_view>;

/// How many of the four fields have a column, such as "timestamp (s)", "X" or "event_polarity".
std::size_t count_named_fields(column_names names);

/// Throws `data_error` if a field has no column, or several.
column_places places_by_name(const input_file& file, column_names names);

/// From a sentence that mentions each field once: "Format is time (float s), x, y, polarity".
std::optional<column_places> places_by_mention(std::string_view sentence);

/// From the option `columns`. Throws `argument_error` if it does not fit the table.
column_places places_by_option(const input_file& file, std::string_view columns,
                               std::size_t num_columns);

/// The unit in a time's name, as in "t_us" and "Time [ms]". Throws `data_error` for one such as
/// minutes.
std::optional<io::time_unit> unit_by_name(const input_file& file, std::string_view name);

/// The unit in a sentence about time, such as "timestamps are in milliseconds".
std::optional<io::time_unit> unit_by_mention(std::string_view sentence);

/// As in "x,y,p,t".
std::string to_string(const column_places& places);

}  // namespace densefold::detail

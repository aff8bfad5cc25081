#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/tables/column_names.hpp"

// What the first values of a table tell, where no name does.
namespace densefold::detail {

/// A column's first values. What is not a number is left out.
using column_sample = std::vector<double>;

/// Whether four columns can be in that order.
bool values_fit(std::span<const column_sample> columns, const column_places& places);

/// The only customary order that fits, of t,x,y,p and x,y,p,t and x,y,t,p. Else a `data_error`.
column_places places_by_value(const input_file& file, std::span<const column_sample> columns);

/// Microseconds for whole numbers, else seconds. If the values speak against that, it adds a
/// warning, and if they rule it out, it throws `data_error`.
io::time_unit unit_by_value(const input_file& file, const column_sample& times,
                            std::vector<std::string>& warnings);

/// The warning for a unit that was inferred, and is in doubt.
std::string doubt_of(io::time_unit unit, std::string_view reason);

}  // namespace densefold::detail

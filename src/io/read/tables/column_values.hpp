#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "densefold/error.hpp"
#include "io/read/tables/column_names.hpp"

// Infers the order of a table's columns, and its unit of time, from its first values.
namespace densefold::detail {

/// A column's first values. What is not a number is left out.
using column_sample = std::vector<double>;
inline constexpr std::size_t sample_size = 1024;

/// The axis along which a matrix has its events, if it has 4 to 16 numbers along the other.
std::optional<unsigned> event_axis_of(std::span<const std::uint64_t> shape);

/// Whether four columns can be in that order.
bool values_fit(std::span<const column_sample> columns, const column_indices& indices);

/// The only customary order that fits, of t,x,y,p and x,y,p,t and x,y,t,p. Else a `data_error`.
column_indices indices_by_value(const input_file& file, std::span<const column_sample> columns);

/// How a column writes OFF.
enum class polarity_code : std::uint8_t {
  zero_or_below,
  one,  ///< ON is then 2, as in SLAYER's files.
  /// -1 in an unsigned type, such as 255. That is also assumed while every event so far is ON.
  wrapped,
};

polarity_code polarity_code_of(const column_sample& polarities);

/// Microseconds if all are whole numbers, else seconds.
io::time_unit default_unit_of(const column_sample& times);

/// The `default_unit_of` the times. Throws `data_error` if the values contradict it, or fit another
/// unit as well. `sample(field)` gives the first values of a field.
io::time_unit unit_by_value(const input_file& file,
                            const std::function<column_sample(event_field)>& sample);

/// Throws the error for a unit that was inferred, and is in doubt.
[[noreturn]] void fail_in_doubt(const input_file& file, io::time_unit unit,
                                std::string_view reason);

/// Checks whether the rate of events is plausible for a camera, which shows a wrong unit of time.
class event_rate_check {
 public:
  void add(double t_us, double x, double y);
  /// Why the rate is implausible. Empty if it is plausible, or the events are too few to tell.
  std::string_view problem() const;

 private:
  std::uint64_t count_ = 0;
  std::uint64_t short_gaps_ = 0;
  double first_us_ = 0;
  double last_us_ = 0;
  double width_ = 0;
  double height_ = 0;
};

/// With `unit`, the first events have a rate that no camera has. Later events may still confirm it.
struct implausible_rate : data_error {
  implausible_rate(densefold::message cause, io::time_unit inferred)
      : data_error(std::move(cause)), unit(inferred) {}

  io::time_unit unit;
};

}  // namespace densefold::detail

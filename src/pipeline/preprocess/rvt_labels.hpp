#pragma once

// Reads labels, and applies RVT's rules for boxes and windows, which docs/preprocess.md states.

#include <array>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "io/read/numpy/npy_array.hpp"
#include "pipeline/preprocess/job.hpp"

namespace densefold::preprocess {

/// The labels of Prophesee's data sets: a .npy array of records, one for each box. Fields may be in
/// any order and of any numeric types, which they keep.
class box_table {
 public:
  enum field : std::uint8_t { t, x, y, w, h, class_id };

  /// Throws `data_error` if a field is missing, or a time is not whole microseconds.
  explicit box_table(const std::filesystem::path& path);

  std::size_t size() const { return size_; }
  std::int64_t time_us(std::size_t row) const { return static_cast<std::int64_t>(get(row, t)); }
  double get(std::size_t row, field which) const;
  /// `value` must fit the field's type.
  void set(std::size_t row, field which, double value);
  /// Rounds an intermediate result as NumPy would: to float32, if x, y, w and h all have that type.
  double rounded(double value) const { return is_single_ ? static_cast<float>(value) : value; }

  /// These rows as a .npy file, with the names that RVT's loader wants: `t` for `ts`, and
  /// `class_confidence` for `confidence`. A missing confidence is written as 1.
  std::string to_npy(std::span<const std::size_t> rows) const;

  std::vector<std::string> warnings;

 private:
  struct column {
    std::string name;
    dtype type;
    std::size_t offset;
  };

  void read_records(detail::input_file& file, const detail::npy_array& header);
  void take_column(const detail::npy_field& stored);
  const column* find(std::string_view name) const;

  std::size_t size_ = 0;
  std::size_t record_bytes_ = 0;
  std::string records_;  ///< Little-endian.
  std::vector<column> columns_;
  std::array<column, class_id + 1> needed_{};
  bool is_single_ = true;
};

/// Cuts boxes to the picture, and returns the rows of those that pass the filter, in time order.
std::vector<std::size_t> filter_boxes(box_table& boxes, preset which, events::sensor_size sensor,
                                      bool is_for_training);

struct label_schedule {
  std::vector<std::int64_t> label_times_us;  ///< Empty if no label is at 100 ms or later.
  std::vector<std::int64_t> ends_us;         ///< Every label time is among them.
};

/// `times_us` has the distinct times of the boxes, ascending. Throws `data_error` if Gen4 labels
/// are at neither 30 nor 60 Hz, and `limit_error` past `max_windows`.
label_schedule schedule_for(std::span<const std::int64_t> times_us, preset which,
                            std::uint64_t max_windows);

}  // namespace densefold::preprocess

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "densefold/io/boxes.hpp"
#include "io/read/numpy/npy_array.hpp"

namespace densefold::preprocess {

/// The labels of Prophesee's data sets: a .npy array of records, one for each box. Fields may be in
/// any order and of any numeric types, which they keep.
class box_table {
 public:
  enum field : std::uint8_t { t, x, y, w, h, class_id };

  /// Throws `data_error` if a field is missing, a time is not whole microseconds, or a class is not
  /// a whole number from 0 up.
  explicit box_table(detail::input_file& file);
  explicit box_table(std::span<const io::box> boxes);

  /// These throw a `data_error` that names the file, the box and the field.
  /// @{
  void require_finite_coordinates() const;
  [[noreturn]] void refuse(std::size_t row, field which, std::string_view expected) const;
  /// @}

  std::size_t size() const { return size_; }
  std::int64_t time_us(std::size_t row) const { return static_cast<std::int64_t>(get(row, t)); }
  double get(std::size_t row, field which) const;
  /// `value` is not negative. Throws `data_error` if it is too large for the field's type.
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
  void check_times_and_classes() const;
  void take_column(const detail::npy_field& stored);
  const column* find(std::string_view name) const;

  std::string name_;  ///< Of the file.
  std::size_t size_ = 0;
  std::size_t record_bytes_ = 0;
  std::string records_;  ///< Little-endian.
  std::vector<column> columns_;
  std::array<column, class_id + 1> needed_{};
  bool is_single_ = true;
};

}  // namespace densefold::preprocess

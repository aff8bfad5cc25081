#include "io/boxes/box_table.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>

#include "base/errors.hpp"
#include "base/types.hpp"
#include "base/wording.hpp"
#include "io/write/npy.hpp"

namespace densefold::preprocess {
namespace {

using detail::fail;

constexpr std::array<std::string_view, 6> needed_names{"t", "x", "y", "w", "h", "class_id"};
constexpr std::string_view confidence_name = "class_confidence";

bool is_plain_name(std::string_view name) {
  return std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~'; }) &&
         name.find_first_of("'\\") == name.npos;
}

}  // namespace

box_table::box_table(detail::input_file& file) : name_(file.name()) {
  if (!file.peek().starts_with("\x93NUMPY")) fail<data_error>(file.name(), " is not a .npy file");
  const detail::npy_array header(file);
  if (!header.is_structured || header.shape.size() != 1) {
    fail<data_error>(file.name(), " is not a list of records with the fields t, x, y, w, h and ",
                     "class_id");
  }
  read_records(file, header);
  for (const detail::npy_field& stored : header.fields) take_column(stored);

  for (const field which : {t, x, y, w, h, class_id}) {
    const column* found = find(needed_names[which]);
    if (found == nullptr || found->type == dtype::float16) {
      fail<data_error>(file.name(), " has no field ", needed_names[which],
                       " of integers, float32 or float64");
    }
    needed_[which] = *found;
    if (which != t && which != class_id && found->type != dtype::float32) is_single_ = false;
  }
  check_times_and_classes();
}

box_table::box_table(std::span<const io::box> boxes)
    : name_("filter_boxes"),
      size_(boxes.size()),
      record_bytes_(sizeof(io::box)),
      records_(reinterpret_cast<const char*>(boxes.data()), boxes.size_bytes()),
      needed_{{{"t", dtype::int64, offsetof(io::box, t_us)},
               {"x", dtype::float32, offsetof(io::box, x)},
               {"y", dtype::float32, offsetof(io::box, y)},
               {"w", dtype::float32, offsetof(io::box, w)},
               {"h", dtype::float32, offsetof(io::box, h)},
               {"class_id", dtype::uint32, offsetof(io::box, class_id)}}} {
  columns_.assign(needed_.begin(), needed_.end());
  check_times_and_classes();
}

void box_table::check_times_and_classes() const {
  const auto is_whole = [](double value) {
    return value == std::trunc(value) && std::abs(value) < 0x1p53;
  };
  for (std::size_t row = 0; row < size_; ++row) {
    if (!is_whole(get(row, t))) refuse(row, t, "whole microseconds, below 2^53");
    if (!is_whole(get(row, class_id)) || get(row, class_id) < 0) {
      refuse(row, class_id, "a whole number from 0 up");
    }
  }
}

void box_table::require_finite_coordinates() const {
  for (std::size_t row = 0; row < size_; ++row) {
    for (const field which : {x, y, w, h}) {
      if (!std::isfinite(get(row, which))) refuse(row, which, "a finite number");
    }
  }
}

void box_table::refuse(std::size_t row, field which, std::string_view expected) const {
  fail<data_error>(name_, ": box ", row, " has ", which == t ? "the time" : needed_names[which],
                   which == t ? "" : " =", " ", get(row, which), "; expected ", expected);
}

void box_table::read_records(detail::input_file& file, const detail::npy_array& header) {
  for (std::string_view block = file.peek(); !block.empty(); block = file.peek()) {
    records_ += block;
    file.consume(block.size());
  }
  size_ = header.shape[0];
  record_bytes_ = header.item_bytes;
  if (records_.size() / record_bytes_ < size_) fail<data_error>(file.name(), " was cut short");
}

void box_table::take_column(const detail::npy_field& stored) {
  const std::string name(stored.name == "ts"           ? "t"
                         : stored.name == "confidence" ? confidence_name
                                                       : stored.name);
  const bool has_other_unit = stored.unit && stored.unit != io::time_unit::us;
  if (!stored.type || has_other_unit || !is_plain_name(name) || find(name) != nullptr) {
    warnings.push_back("left out the labels' field " + detail::excerpt(stored.name));
    return;
  }
  columns_.push_back({name, *stored.type, stored.offset});
  for (std::size_t row = 0; stored.is_big_endian && row < size_; ++row) {
    char* const first = &records_[row * record_bytes_ + stored.offset];
    std::reverse(first, first + size_of(*stored.type));
  }
}

const box_table::column* box_table::find(std::string_view name) const {
  const auto found = std::ranges::find(columns_, name, &column::name);
  return found == columns_.end() ? nullptr : &*found;
}

double box_table::get(std::size_t row, field which) const {
  return detail::visit_dtype(needed_[which].type, [&](auto stored) {
    std::memcpy(&stored, &records_[row * record_bytes_ + needed_[which].offset], sizeof stored);
    return static_cast<double>(stored);
  });
}

void box_table::set(std::size_t row, field which, double value) {
  detail::visit_dtype(needed_[which].type, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      if (value > static_cast<double>(std::numeric_limits<T>::max())) {
        fail<data_error>(name_, ": box ", row, " moves to ", needed_names[which], " = ", value,
                         ", which ", to_string(needed_[which].type), " cannot hold");
      }
    }
    const auto stored = static_cast<T>(value);
    std::memcpy(&records_[row * record_bytes_ + needed_[which].offset], &stored, sizeof stored);
  });
}

std::string box_table::to_npy(std::span<const std::size_t> rows) const {
  const bool adds_confidence = find(confidence_name) == nullptr;
  std::string descr = "[";
  const auto describe = [&](std::string_view name, dtype type) {
    descr += detail::concat("('", name, "', ", detail::descr_of(type), "), ");
  };
  for (const column& each : columns_) describe(each.name, each.type);
  if (adds_confidence) describe(confidence_name, dtype::float32);

  std::string bytes = detail::npy_header(descr + "]", rows.size(), {});
  for (const std::size_t row : rows) {
    for (const column& each : columns_) {
      bytes.append(records_, row * record_bytes_ + each.offset, size_of(each.type));
    }
    constexpr float certain = 1;
    if (adds_confidence) bytes.append(reinterpret_cast<const char*>(&certain), sizeof certain);
  }
  return bytes;
}

}  // namespace densefold::preprocess

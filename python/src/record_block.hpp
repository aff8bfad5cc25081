#pragma once

// A few hundred records, which stay in the cache while every step of a pass works on them.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "records.hpp"

namespace densefold::python {

/// Indexes `record_layout::fields`.
enum field_index : std::size_t { field_t, field_x, field_y, field_p };

/// Cuts off the fraction, as NumPy does when it stores a float in an integer field. What is too
/// large, or not a number, gives an end of the range.
inline std::int64_t truncated(double value) {
  using limits = std::numeric_limits<std::int64_t>;
  if (std::abs(value) < 0x1p63) [[likely]] {
    return static_cast<std::int64_t>(value);
  }
  return value > 0 ? limits::max() : limits::min();
}

/// For each byte, the places of its set bits, rising.
inline constexpr auto places_of_bits = [] {
  std::array<std::array<std::uint16_t, 8>, 256> table{};
  for (std::size_t bits = 0; bits < table.size(); ++bits) {
    for (std::uint16_t bit = 0, count = 0; bit < 8; ++bit) {
      if ((bits >> bit & 1) != 0) table[bits][count++] = bit;
    }
  }
  return table;
}();

/// Writes the indices of the `flags` that are 1, and returns their number. All others must be 0,
/// and `indices` needs room for every flag.
inline std::size_t list_set_flags(std::span<const std::uint8_t> flags, std::uint16_t* indices) {
  using eight_indices = std::uint16_t __attribute__((vector_size(16)));
  std::size_t count = 0;
  std::size_t first = 0;
  for (; first + 8 <= flags.size(); first += 8) {
    // One product gathers the eight flags in its highest byte, and the other sums them there.
    const auto eight = read_field<std::uint64_t>(std::as_bytes(flags).data() + first);
    const std::span places = places_of_bits[eight * 0x0102040810204080 >> 56];
    const eight_indices found =
        read_field<eight_indices>(std::as_bytes(places).data()) + static_cast<std::uint16_t>(first);
    std::memcpy(indices + count, &found, sizeof found);
    count += eight * 0x0101010101010101 >> 56;
  }
  for (; first < flags.size(); ++first) {
    if (flags[first] != 0) indices[count++] = first;
  }
  return count;
}

/// A field is unpacked when a step first needs it, into `int64_t` or `double` as its type is. It
/// has a value for each event that is still kept.
class record_block {
 public:
  static constexpr std::size_t capacity = 512;
  using flag_list = std::array<std::uint8_t, capacity>;

  explicit record_block(const record_layout& layout) : layout_(layout) {}

  void start(record_span records) {
    records_ = records;
    size_ = records.size;
    for (column& each : columns_) each.is_loaded = each.is_changed = false;
  }

  std::size_t size() const { return size_; }

  /// Drops the events whose flag is 0. The other flags must be 1.
  void keep(std::span<const std::uint8_t> flags) {
    if (std::memchr(flags.data(), 0, size_) == nullptr) return;
    row_list places;
    const std::size_t count = list_set_flags(flags.first(size_), places.data());
    const auto close_gaps = [&places, count](auto& values) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < count; ++i) values[i] = values[places[i]];
    };
    if (has_dropped()) {
      close_gaps(rows_);
    } else {
      std::copy_n(places.begin(), count, rows_.begin());
    }
    for (const field_index field : {field_t, field_x, field_y, field_p}) {
      column& values = columns_[field];
      // A field that has not changed is unpacked again if it is needed.
      values.is_loaded = values.is_changed;
      if (values.is_changed) {
        is_float(type_of(field)) ? close_gaps(values.real) : close_gaps(values.whole);
      }
    }
    size_ = count;
  }

  /// Asks `is_kept` about each event, in order, and drops the others.
  template <class IsKept>
  void keep_if(IsKept is_kept) {
    flag_list flags;
    for (std::size_t i = 0, size = size_; i < size; ++i) flags[i] = is_kept(i);
    keep(flags);
  }

  /// A missing field reads as zeros of type int64, and is not written.
  dtype type_of(field_index field) const {
    return layout_.fields.at(field).value_or(record_field{}).type;
  }

  /// Calls `use` with a span of the field's values.
  template <class Use>
  void read(field_index field, Use use) {
    column& values = load(field);
    if (is_float(type_of(field))) {
      use(std::span(values.real.data(), size_));
    } else {
      use(std::span(values.whole.data(), size_));
    }
  }

  /// The same, for a step that changes them.
  template <class Use>
  void change(field_index field, Use use) {
    columns_.at(field).is_changed = true;
    read(field, use);
  }

  std::span<const std::int64_t> as_integers(field_index field) {
    column& values = load(field);
    if (is_float(type_of(field))) {
      std::ranges::transform(std::span(values.real).first(size_), values.whole.begin(), truncated);
    }
    return {values.whole.data(), size_};
  }

  std::span<const double> as_doubles(field_index field) {
    column& values = load(field);
    if (!is_float(type_of(field))) std::copy_n(values.whole.begin(), size_, values.real.begin());
    return {values.real.data(), size_};
  }

  /// Writes the kept records side by side. `to` may be in the same array, at or before the block.
  void write(std::byte* to) {
    if (!has_dropped() && !records_.is_contiguous()) std::iota(rows_.begin(), rows_.end(), 0);
    if (has_dropped() || !records_.is_contiguous()) {
      gather_records(records_, std::span(rows_).first(size_), to);
    } else if (to != records_.data) {
      std::memmove(to, records_.data, size_ * records_.record_bytes);
    }
    for (std::size_t field = 0; field < columns_.size(); ++field) {
      const std::optional<record_field>& place = layout_.fields[field];
      if (place && columns_[field].is_changed) store(columns_[field], *place, to);
    }
  }

 private:
  using row_list = std::array<std::uint16_t, capacity>;

  struct column {
    std::array<std::int64_t, capacity> whole;
    std::array<double, capacity> real;
    bool is_loaded;
    bool is_changed;

    /// The array that holds a field of type `Stored`.
    template <class Stored>
    auto* unpacked() {
      if constexpr (std::is_floating_point_v<Stored>) {
        return real.data();
      } else {
        return whole.data();
      }
    }
  };

  bool has_dropped() const { return size_ < records_.size; }

  column& load(field_index field) {
    column& values = columns_.at(field);
    if (std::exchange(values.is_loaded, true)) return values;
    const std::optional<record_field>& place = layout_.fields[field];
    if (!place) {
      values.whole.fill(0);
      return values;
    }
    with_field_type(place->type, [&, offset = place->offset]<class Stored>(Stored) {
      const auto unpack = [to = values.unpacked<Stored>(), records = records_, offset,
                           size = size_](auto row_of) {
#pragma GCC unroll 4
        for (std::size_t i = 0; i < size; ++i) {
          // The unary plus says that a field of 8 bits is a number, and not a character.
          to[i] = +read_field<Stored>(records.at(row_of(i)) + offset);
        }
      };
      if (has_dropped()) {
        unpack([this](std::size_t i) { return rows_[i]; });
      } else {
        unpack([](std::size_t i) { return i; });
      }
    });
    return values;
  }

  void store(column& values, record_field place, std::byte* to) const {
    with_field_type(place.type, [&]<class Stored>(Stored) {
      const std::size_t stride = records_.record_bytes;
      std::byte* const first = to;
      std::size_t at = place.offset;
      const auto* const unpacked = values.unpacked<Stored>();
      const std::size_t size = size_;
#pragma GCC unroll 4
      for (std::size_t i = 0; i < size; ++i) {
        const auto stored = static_cast<Stored>(unpacked[i]);
        std::memcpy(first + at, &stored, sizeof stored);
        at += stride;
      }
    });
  }

  record_layout layout_;
  record_span records_;
  std::size_t size_ = 0;
  /// Where each kept event is in `records_`. Set once one has been dropped.
  row_list rows_;
  std::array<column, 4> columns_;
};

}  // namespace densefold::python

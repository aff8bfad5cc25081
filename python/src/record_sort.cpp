// Sorts records by time, stably and in place, at a cost that follows their disorder.
//
// Each short run gets a radix sort, unless it is in order already. Runs are then merged, and a
// merge moves only the records whose times overlap the other run's.

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>
#include <utility>
#include <vector>

#include "engine.hpp"
#include "records.hpp"

namespace densefold::python {
namespace {

/// An unsigned number that orders as `time` does.
template <class Time>
std::uint64_t sort_key(Time time) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<Time>) {
    const auto bits = std::bit_cast<std::uint64_t>(time + 0.0);  // The sum turns -0 into 0.
    return (bits & sign) != 0 ? ~bits : bits | sign;
  } else if constexpr (std::is_signed_v<Time>) {
    return static_cast<std::uint64_t>(std::int64_t{time}) ^ sign;
  } else {
    return time;
  }
}

constexpr std::size_t sort_run_size = 1024;
using run_keys = std::array<std::uint64_t, sort_run_size>;
using run_order = std::array<std::uint16_t, sort_run_size>;

/// Calls `store(i, load(i))` for each i below `count`, which is a multiple of 8. A load may have to
/// wait for the address of every store before it, so eight loads go first.
template <class Load, class Store>
void load_then_store(std::size_t count, Load load, Store store) {
  for (std::size_t first = 0; first < count; first += 8) {
    [&]<std::size_t... i>(std::index_sequence<i...>) {
      const std::array loaded{load(first + i)...};
      (store(first + i, loaded[i]), ...);
    }(std::make_index_sequence<8>());
  }
}

/// The rows of the first `size` keys, from the lowest key to the highest. It overwrites the keys.
run_order radix_order(run_keys& keys, std::size_t size) {
  constexpr unsigned max_digit_bits = 8;
  std::uint64_t lowest = keys[0], highest = keys[0];
  for (const std::uint64_t key : std::span(keys).first(size)) {
    lowest = std::min(lowest, key);
    highest = std::max(highest, key);
  }
  const std::size_t padded = (size + 7) / 8 * 8;
  std::fill(keys.begin() + size, keys.begin() + padded, highest);
  const unsigned bits = std::bit_width((highest - lowest) | 1);
  const unsigned passes = (bits + max_digit_bits - 1) / max_digit_bits;
  const unsigned digit_bits = (bits + passes - 1) / passes;
  const std::uint64_t mask = (std::uint64_t{1} << digit_bits) - 1;

  run_order order, digits, places;
  std::iota(order.begin(), order.end(), std::uint16_t{0});
  for (unsigned shift = 0; shift < bits; shift += digit_bits) {
    const run_order before = order;
    std::array<std::uint32_t, 1 << max_digit_bits> counts{};
    load_then_store(
        padded, [&](std::size_t i) { return (keys[before[i]] - lowest) >> shift & mask; },
        [&](std::size_t i, std::uint64_t digit) {
          digits[i] = digit;
          places[i] = counts[digit]++;
        });
    std::exclusive_scan(counts.begin(), counts.begin() + mask + 1, counts.begin(), 0U);
    load_then_store(
        padded, [&](std::size_t i) { return counts[digits[i]] + places[i]; },
        [&](std::size_t i, std::uint32_t place) { order[place] = before[i]; });
  }
  return order;
}

template <class Time>
class record_sorter {
 public:
  explicit record_sorter(std::size_t time_offset) : time_offset_(time_offset) {}

  void sort(record_span records) {
    if (records.size <= sort_run_size) return sort_run(records);
    const std::size_t runs = (records.size + sort_run_size - 1) / sort_run_size;
    const std::size_t middle = runs / 2 * sort_run_size;
    sort(records.part(0, middle));
    sort(records.part(middle, records.size));
    merge(records, middle);
  }

 private:
  std::uint64_t key_of(const std::byte* record) const {
    return sort_key(read_field<Time>(record + time_offset_));
  }

  /// A copy of `records`, which lasts until the next call.
  record_span set_aside(record_span records) {
    const std::size_t bytes = records.size * records.record_bytes;
    if (spare_.size() < bytes) spare_.resize(bytes);
    std::copy_n(records.data, bytes, spare_.data());
    records.data = spare_.data();
    return records;
  }

  void sort_run(record_span records) {
    run_keys keys;
    for (std::size_t i = 0; i < records.size; ++i) keys[i] = key_of(records.at(i));
    if (std::is_sorted(keys.begin(), keys.begin() + records.size)) return;
    const run_order order = radix_order(keys, records.size);
    gather_records(set_aside(records), std::span(order).first(records.size), records.data);
  }

  /// The records before `middle` are sorted, and so are the rest.
  void merge(record_span records, std::size_t middle) {
    detail::throw_if_cancelled();
    const auto key_at = [&](std::size_t index) { return key_of(records.at(index)); };
    if (key_at(middle - 1) <= key_at(middle)) return;
    const std::size_t first_moved = *std::ranges::upper_bound(
        std::views::iota(std::size_t{0}, middle), key_at(middle), {}, key_at);
    const record_span earlier = set_aside(records.part(first_moved, middle));
    with_record_copier(records.record_bytes, [&](auto copy) {
      const std::size_t bytes = records.record_bytes;
      const std::byte *left = earlier.data, *const left_end = earlier.at(earlier.size);
      const std::byte *right = records.at(middle), *const right_end = records.at(records.size);
      std::byte* to = records.at(first_moved);
      for (; left != left_end && right != right_end; to += bytes) {
        const bool takes_right = key_of(right) < key_of(left);
        copy(to, takes_right ? right : left);
        right += takes_right * bytes;
        left += !takes_right * bytes;
      }
      std::copy(left, left_end, to);
    });
  }

  std::size_t time_offset_;
  std::vector<std::byte> spare_;
};

void sort_records(nb::handle array, const record_layout& layout) {
  const std::optional<record_field>& time = layout.fields[0];
  if (!time) detail::fail<argument_error>("the records have no times");
  const borrowed_records loan(array, layout, borrowed_records::output);
  const record_span records = loan.span();
  const interruptible released(has_many_events(records.size));
  with_field_type(time->type, [&, offset = time->offset]<class Time>(Time) {
    record_sorter<Time>(offset).sort(records);
  });
}

}  // namespace

void bind_record_sort(nb::module_& module) {
  using namespace nb::literals;
  module.def("sort_records", &sort_records, "records"_a, "layout"_a,
             "Sorts by time, stably and in place.");
}

}  // namespace densefold::python

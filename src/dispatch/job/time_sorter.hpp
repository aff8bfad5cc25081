#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

#include "base/host_memory.hpp"

namespace densefold::detail {

/// Steps back are rare, so a pass that looks for them first tries a *run* of so many times at once.
inline constexpr std::size_t run_events = 64;

/// In a loop that vectorises. No difference between two of the times may overflow.
template <class Time>
bool is_sorted_run(std::span<Time> times) {
  std::remove_const_t<Time> steps = 0;
  for (std::size_t i = 1; i < times.size(); ++i) steps |= times[i] - times[i - 1];
  return steps >= 0;
}

/// Sorts columns of events by time, and leaves ties in their order. A camera's few small steps back
/// cost little more than reading the times. Other disorder takes a radix sort.
class time_sorter {
 public:
  template <class Time, class... Others>
  void sort(std::size_t size, call_costs& costs, Time* times, Others*... others) {
    if (insert_all(size, times, others...)) return;
    keyed* const room = scratch_.reserve<keyed>(2 * size, costs);
    const auto [order, spare] = order_by_digits(size, times, room, room + size);
    const auto gather = [&, order = order, spare = spare]<class T>(T* values) {
      T* const sorted = reinterpret_cast<T*>(spare);
      for (std::size_t i = 0; i < size; ++i) sorted[i] = values[order[i].index];
      std::copy_n(sorted, size, values);
    };
    gather(times);
    (gather(others), ...);
  }

 private:
  struct keyed {
    std::uint64_t key;
    std::size_t index;
  };

  /// An insertion sort, which gives up once it has made a few moves for every event.
  template <class Time, class... Others>
  static bool insert_all(std::size_t size, Time* times, Others*... others) {
    std::size_t moves_left = 8 * size;
    for (std::size_t i = 1; i < size; ++i) {
      while (i % run_events == 1 && i + run_events < size &&
             is_sorted_run(std::span(times + i - 1, run_events + 1))) {
        i += run_events;
      }
      if (times[i] >= times[i - 1]) continue;
      std::size_t place = i - 1;
      while (place > 0 && times[place - 1] > times[i]) --place;
      if (i - place > moves_left) return false;
      moves_left -= i - place;
      const auto insert = [&](auto* values) {
        const auto moved = values[i];
        std::move_backward(values + place, values + i, values + i + 1);
        values[place] = moved;
      };
      insert(times);
      (insert(others), ...);
    }
    return true;
  }

  /// Returns the array that has the order, and then the other.
  template <class Time>
  static std::pair<keyed*, keyed*> order_by_digits(std::size_t size, const Time* times, keyed* from,
                                                   keyed* to) {
    constexpr unsigned digit_bits = 11;
    constexpr std::uint64_t digit_mask = (1U << digit_bits) - 1;
    const auto [least, greatest] = std::minmax_element(times, times + size);
    const auto key_of = [origin = *least](Time t) {
      return static_cast<std::uint64_t>(t - origin);
    };
    for (std::size_t i = 0; i < size; ++i) from[i] = {key_of(times[i]), i};
    for (unsigned shift = 0; shift < 64 && key_of(*greatest) >> shift != 0; shift += digit_bits) {
      std::array<std::size_t, digit_mask + 1> starts{};
      for (std::size_t i = 0; i < size; ++i) ++starts[from[i].key >> shift & digit_mask];
      std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), std::size_t{0});
      for (std::size_t i = 0; i < size; ++i) {
        to[starts[from[i].key >> shift & digit_mask]++] = from[i];
      }
      std::swap(from, to);
    }
    return {from, to};
  }

  host_scratch scratch_;
};

}  // namespace densefold::detail

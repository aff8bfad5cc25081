#pragma once

// Ways to go through records: by blocks, by parts on several threads, and by their pixels.

#include <algorithm>
#include <exception>
#include <vector>

#include "dispatch/dispatcher.hpp"
#include "engine.hpp"
#include "pixel_table.hpp"
#include "record_block.hpp"

namespace densefold::python {

template <class Use>
void for_each_block(record_span records, const record_layout& layout, Use use) {
  constexpr std::size_t records_between_checks = 1 << 20;
  record_block block(layout);
  for (std::size_t begin = 0; begin < records.size; begin += record_block::capacity) {
    if (begin % records_between_checks == 0) detail::throw_if_cancelled();
    block.start(records.part(begin, std::min(begin + record_block::capacity, records.size)));
    use(block);
  }
}

/// Calls `use(begin, end)` on the engine's threads, for parts that together cover `size` records.
/// Returns what the calls return, in the parts' order.
template <class Use>
auto map_parts(engine& owner, std::size_t size, bool may_split, Use use) {
  constexpr std::size_t min_part_size = 1 << 17;
  const detail::thread_pool& pool = detail::dispatcher::of(owner.ctx).pool();
  const auto parts = std::clamp<std::size_t>(size / min_part_size, 1, may_split ? pool.size() : 1);
  std::vector<decltype(use(0, 0))> results(parts);
  std::vector<std::exception_ptr> failures(parts);
  pool.run(parts, parts, [&](std::size_t part) {
    try {
      results[part] = use(size * part / parts, size * (part + 1) / parts);
    } catch (...) {
      failures[part] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return results;
}

/// The cell of each event of a block, and whether all are in the table's array.
template <class T>
struct event_cells {
  event_cells(record_block& block, pixel_table<T>& table)
      : x(block.as_integers(field_x)), y(block.as_integers(field_y)) {
    bool all_found = true;
    for (std::size_t i = 0; i < x.size(); ++i) {
      indices[i] = table.index_of(x[i], y[i]);
      all_found &= indices[i] != 0;
      __builtin_prefetch(table.cells() + indices[i]);
    }
    are_in_array = all_found;
  }

  std::span<const std::int64_t> x, y;
  std::array<std::uint32_t, record_block::capacity> indices;
  bool are_in_array;
};

}  // namespace densefold::python

#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "densefold/context.hpp"
#include "densefold/events/view.hpp"

#pragma GCC visibility push(default)
namespace densefold::detail {
struct stored_access;
}

namespace densefold::events {

/// Owns events on the host, in the types that the backends read fastest.
struct table {
  std::vector<std::int64_t> t{};  ///< Microseconds.
  std::vector<std::uint16_t> x{};
  std::vector<std::uint16_t> y{};
  std::vector<std::int8_t> p{};  ///< Positive is ON.

  std::uint64_t size() const { return t.size(); }
  void push_back(std::int64_t time_us, std::uint16_t column, std::uint16_t row,
                 std::int8_t polarity) {
    t.push_back(time_us);
    x.push_back(column);
    y.push_back(row);
    p.push_back(polarity);
  }
  operator view() const DENSEFOLD_BORROWED { return from_columns(t, x, y, p); }
};

/// As for a view. This one lets the compiler see whose memory the result borrows.
inline view subrange(const table& events DENSEFOLD_BORROWED, std::uint64_t begin,
                     std::uint64_t end) {
  return subrange(view(events), begin, end);
}

/// Puts events in time order. Those with equal times keep their order.
void sort_by_time(table& events);

/// Owns events in any kind of memory. Move-only.
class stored {
 public:
  stored() = default;

  operator view() const DENSEFOLD_BORROWED { return view_; }

 private:
  friend struct detail::stored_access;

  std::array<storage, 4> parts_;
  view view_;
};

/// Copies events, for example to the GPU, where several calls can then share them. They keep
/// their layout. Blocks.
stored copy_to(context& ctx, const view& events, memory_kind memory);

}  // namespace densefold::events
#pragma GCC visibility pop

#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/accumulate/input.hpp"

namespace densefold::detail::cpu {

/// Events in the order of their times, each with its group. The rest is as in `group_events`.
struct labelled_events {
  std::int32_t* groups = nullptr;
  std::int32_t* times = nullptr;
  std::int32_t* pixels = nullptr;
  std::size_t size = 0;
};

struct label_rule {
  /// Threads take this many groups in turn, so that they share few cache lines.
  static constexpr std::int32_t groups_together = 16;

  events::sensor_size picture{};
  std::int32_t cell_size = 1;
  bool flips_polarity = false;
  std::int32_t thread = 0;
  std::int32_t num_threads = 1;  ///< A power of two.
};

/// Appends those of a block's events that are in the picture and in the thread's groups, with
/// `times` for theirs. The arrays have room for `pair_margin` more.
void label_events(const plain_columns& block, const std::int32_t* times, std::size_t size,
                  const label_rule& rule, labelled_events& taken);

/// One group's events, in order. Each array may be read for `max_lag` values before its start,
/// and for `pair_margin` after its end.
struct group_events {
  const std::int32_t* times = nullptr;   ///< Not negative.
  const std::int32_t* pixels = nullptr;  ///< x + 2^16 y.
  std::size_t size = 0;
  std::size_t first_own = 0;  ///< Those before this are of the halo.
};

inline constexpr std::size_t pair_margin = 64;

struct pair_rule {
  std::int32_t oldest_us = 0;
  std::int32_t patch_size = 1;  ///< This and the cell's size are below 2^15.
  std::int32_t first_paired = 0;
  std::size_t max_lag = 0;  ///< No event is in reach of one that is further after it in its group.
};

struct pair_list {
  std::int32_t* places = nullptr;
  std::int32_t* ages = nullptr;
  std::size_t size = 0;
};

/// Appends the pairs of events [begin, end) with earlier ones, with their places in a patch that
/// starts at `first_place`. The list has room for `max_lag` each, and `pair_margin` more.
void list_pairs(const group_events& group, std::size_t begin, std::size_t end,
                const pair_rule& rule, std::int32_t first_place, pair_list& list);

}  // namespace densefold::detail::cpu

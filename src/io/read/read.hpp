#pragma once

#include <cstdint>
#include <vector>

#include "base/time_bounds.hpp"
#include "densefold/io/read.hpp"
#include "io/read/event_source.hpp"
#include "io/table_columns.hpp"

namespace densefold::detail {

/// Makes a recording of the blocks of a file, with the times that `read_options` keep.
class event_keeper {
 public:
  /// `options` must outlive it.
  explicit event_keeper(const io::read_options& options);

  const time_bounds& times() const { return times_; }
  /// For the source to append to.
  std::vector<events::trigger>& triggers() { return triggers_; }

  /// Before any block: takes as much of `source` as threads can put in place, which may be nothing.
  void take_records(event_source& source, unsigned threads);
  /// With this block, `done` of `total` has been read, in any unit. That tells how much room to
  /// make. A `total` of 0 is unknown.
  void take(const events::view& block, std::uint64_t done, std::uint64_t total);
  /// Adds the events and the triggers to the `facts_of` their file.
  io::recording finish(io::recording facts) &&;

 private:
  void append(const table_columns& block, std::size_t first, std::size_t end);
  void make_room(std::size_t count);

  const io::read_options& options_;
  time_bounds times_;
  events::table events_;
  std::vector<events::trigger> triggers_;
  std::size_t num_passed_ = 0;
  std::size_t num_expected_ = 0;
};

/// All of a recording but its events and triggers, as far as `file` has been read.
io::recording facts_of(const io::reader& file);

/// In place of a `std::bad_alloc` while events are kept.
[[noreturn]] void fail_for_want_of_memory();

}  // namespace densefold::detail

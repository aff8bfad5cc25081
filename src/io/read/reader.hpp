#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/errors.hpp"
#include "base/time_bounds.hpp"
#include "densefold/io/read.hpp"
#include "densefold/io/reader.hpp"
#include "io/read/event_source.hpp"
#include "io/read/formats.hpp"
#include "io/table_columns.hpp"

namespace densefold::detail {

/// Collects a file's blocks into a recording, keeping only the times that `read_options` ask for.
class recording_builder {
 public:
  /// `options` must outlive it.
  explicit recording_builder(const io::read_options& options);

  const time_bounds& times() const { return times_; }
  /// The list that the source appends triggers to.
  std::vector<events::trigger>& triggers() { return triggers_; }

  /// Call before any block. If `source` has fixed-size records, threads convert as many as they can
  /// straight into the columns, and `source` resumes after those.
  void take_records(event_source& source, unsigned threads);
  /// Appends a block. Including it, `done` of `total` has been read, in any unit, which predicts
  /// how much to reserve. A `total` of 0 is unknown.
  void take(const events::view& block, std::uint64_t done, std::uint64_t total);
  /// Adds the events and the triggers to the `facts_of` their file.
  io::recording finish(io::recording facts) &&;

 private:
  bool keeps_all() const { return !options_.start_us && !options_.end_us; }
  void append(const table_columns& block, std::size_t first, std::size_t end);
  void make_room(std::size_t count);

  const io::read_options& options_;
  time_bounds times_;
  events::table events_;
  std::vector<events::trigger> triggers_;
  std::size_t num_passed_ = 0;  ///< Events that were read, whether kept or not.
  std::size_t num_expected_ = 0;
};

/// All of a recording but its events and triggers, as far as `file` has been read.
io::recording facts_of(const io::reader& file);

/// Throws the `limit_error` that replaces a `std::bad_alloc` while events are collected.
[[noreturn]] void fail_out_of_memory();

}  // namespace densefold::detail

namespace densefold::io {

struct reader::state {
  enum class block_kind : std::uint8_t { none, events, raw };

  state(const std::filesystem::path& path, open_options chosen)
      : file(path),
        options(std::move(chosen)),
        stamp(file.stamp()),
        source(detail::open_by_content(file, options)) {}

  /// Refuses to mix the two kinds of block in a pass: raw words bypass the decoder, whose later
  /// events would then be wrong.
  detail::event_source& source_for(block_kind kind) {
    if (pass != block_kind::none && pass != kind) {
      detail::fail<argument_error>(file.name(),
                                   ": one pass takes either next_events or next_raw, not both");
    }
    pass = kind;
    file.forget_start();
    return *source;
  }

  detail::input_file file;
  open_options options;
  detail::file_stamp stamp;  ///< When it was opened.
  std::unique_ptr<detail::event_source> source;
  block_kind pass = block_kind::none;
};

}  // namespace densefold::io

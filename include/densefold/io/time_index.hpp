#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "densefold/io/read.hpp"
#include "densefold/io/reader.hpp"

#pragma GCC visibility push(default)
namespace densefold::detail {
class recording_feed;
}

namespace densefold::io {

/// Where in a file its times lie, so that a slice costs in proportion to its length. It holds no
/// open file and never changes, so threads and forked children may share it, each with a reader of
/// its own. Copies are cheap.
class time_index {
 public:
  /// Takes one pass over `file`, from its start. `on_block` may throw, to end it. Throws as `read`
  /// does, and `io_error` for a pipe.
  explicit time_index(reader& file, const std::function<void()>& on_block = {});

  /// Whether `file` is the one that was indexed, unchanged since, and opened with the same options.
  bool fits(const reader& file) const;

  /// The events and triggers that `read` would keep with these options, however unsorted the times,
  /// and the warnings of the whole file. Throws `argument_error` unless the index `fits`.
  recording slice(reader& file, const read_options& options) const;

  /// For a file that can only be decompressed whole, the index holds the events. This then slices
  /// them without a reader, which may be slow to open. Unset for any other, or changed, file.
  std::optional<recording> held_slice(const std::filesystem::path& path,
                                      const read_options& options) const;

  /// Roughly how much memory it takes.
  std::uint64_t size_bytes() const;

 private:
  friend class detail::recording_feed;

  /// Moves `file` from its start to a place before which all events are earlier than `time_us`.
  /// Returns whether that passed over any. Without an index, it skims the file up to there.
  static bool seek(reader& file, std::int64_t time_us, const time_index* index,
                   const std::function<void()>& on_block);
  /// Whether the file comes back to times before `time_us` after it has left them.
  bool returns_before(std::int64_t time_us) const;
  /// A time that no event reaches until all those before `time_us` have come.
  std::int64_t passed_by(std::int64_t time_us) const;

  struct state;
  std::shared_ptr<const state> state_;
};

}  // namespace densefold::io
#pragma GCC visibility pop

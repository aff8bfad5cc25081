#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "densefold/events/stream.hpp"
#include "densefold/io/reader.hpp"

#pragma GCC visibility push(default)
namespace densefold::io {

/// How far a pass over a recording has come.
struct progress {
  std::uint64_t done_bytes = 0;
  std::optional<std::uint64_t> total_bytes{};  ///< Unset for a pipe.
  std::uint64_t num_events = 0;
  bool is_preview = false;
};

struct pull_options {
  /// Called on the pulling thread, after each block of the file.
  std::function<void(const progress&)> on_progress{};
  /// Any thread may ask for a stop. The next block or window is then a `cancelled_error`.
  std::stop_token stop{};
  /// Reads no further than the block that completes the last window.
  bool ends_at_last_window = false;
};

/// Pulls a stream's windows from a recording, in bounded memory:
///
///     io::reader file("street.raw");
///     auto frames = events::stream_frames(ctx, {.sensor = *file.sensor(), .window_us = 50'000});
///     for (const events::window& frame : io::window_reader(file, std::move(frames)))
///     use(frame.values);
///
/// A window is valid until the next. A stream that needs a preview gets one. After an exception
/// there is no going on.
class window_reader {
 public:
  /// `file` is borrowed, and is at its start. `what` is fresh.
  window_reader(reader& file, events::stream what, pull_options options = {});

  /// Nothing at the end.
  std::optional<events::window> next();

  /// Reads the file once before the first window, after which the stream's `total_windows` is
  /// known. A pipe is first copied, as `reader::make_rewindable` does.
  void preview_file();

  /// For its shape, type and report.
  const events::stream& stream() const { return stream_; }

  /// The reader's, so far.
  std::vector<std::string> warnings() const;
  /// Whether `ends_at_last_window` has left some of the file unread.
  bool ended_early() const { return ended_early_; }

  class iterator {
   public:
    using value_type = events::window;
    using difference_type = std::ptrdiff_t;

    explicit iterator(window_reader& source) : source_(&source) { ++*this; }
    const events::window& operator*() const { return current_; }
    iterator& operator++();
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t) const { return source_ == nullptr; }

   private:
    window_reader* source_;
    events::window current_;
  };

  iterator begin() { return iterator(*this); }
  static std::default_sentinel_t end() { return {}; }

 private:
  template <class Use>
  bool with_next_block(const Use& use);
  std::optional<events::window> pull();
  void check_for_stop() const;
  void tell_progress(bool is_preview) const;

  reader* file_;
  events::stream stream_;
  pull_options options_;
  bool has_lent_ = false;
  bool has_ended_ = false;
  bool ended_early_ = false;
};

}  // namespace densefold::io
#pragma GCC visibility pop

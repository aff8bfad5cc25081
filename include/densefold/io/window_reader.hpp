#pragma once

// The pipeline from a recording to its windows' tensors: read, filter, make the windows, and hand
// them to a loop or a sink. The command, `preprocess` and Python all go through it.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "densefold/error.hpp"
#include "densefold/events/representation.hpp"
#include "densefold/io/reader.hpp"
#include "densefold/io/time_index.hpp"

#pragma GCC visibility push(default)
namespace densefold::io {

/// How far a pass over a recording has come.
struct progress {
  std::uint64_t done_bytes = 0;
  std::optional<std::uint64_t> total_bytes{};  ///< Unset for a pipe.
  std::uint64_t num_events = 0;
  bool is_preview = false;
};

/// The steps that look at other events too. They come before the representation's own transform,
/// in this order.
struct event_filters {
  bool sort = false;  ///< By time. This holds all events in memory.
  /// As in `events::filter_options`, but both may be set.
  std::optional<std::int64_t> denoise_us{};
  std::optional<std::int64_t> refractory_us{};
  /// Drops the pixels that fire faster over the whole file, which takes a pass of its own.
  std::optional<double> hot_pixel_hz{};
  bool reverse_time = false;  ///< Runs backwards, from time 0. This too holds all events.
};

struct pull_options {
  /// Called on the pulling thread, after each block of the file.
  std::function<void(const progress&)> on_progress{};
  /// Any thread may ask for a stop. The next block or window is then a `cancelled_error`.
  std::stop_token stop{};
  /// Reads no further than a block past the one that completes the last window.
  bool ends_at_last_window = false;
  /// If a start, an end or a list places the windows, skips the parts of the file before and after
  /// them. The tensors are the same. The report and the warnings are then of the part that was
  /// read, and a fault in the rest goes unseen.
  bool seeks = false;
  /// With the file's index, a seek need not skim the file. It is borrowed.
  const time_index* index = nullptr;
};

/// What `window_reader::write_to` gives the windows to.
class window_sink {
 public:
  window_sink() = default;
  window_sink(const window_sink&) = delete;
  window_sink& operator=(const window_sink&) = delete;
  virtual ~window_sink() = default;

  /// Whether `expect` must be called, even if counting the windows takes a pass of its own.
  virtual bool needs_count() const { return false; }
  /// Called before the first window, if their number is known by then.
  virtual void expect(std::uint64_t /*num_windows*/) {}
  /// The values are valid until it returns.
  virtual void append(const events::window& next) = 0;
};

/// Makes a recording's windows, in bounded memory:
///
///     io::reader file("street.raw");
///     const events::frame_options frames{.window_us = 50'000};
///     for (const events::window& frame : io::window_reader(ctx, file, frames)) use(frame.values);
///
/// A window is valid until the next. A stream that needs a preview gets one. After an exception,
/// every later call throws too. Move-only.
class window_reader {
 public:
  /// `ctx` and `file` are borrowed, and the file is read from its start. The sensor is that of the
  /// options, else of their transform, else of the file.
  window_reader(context& ctx, reader& file, events::representation what,
                const event_filters& filters = {}, pull_options options = {});
  /// Feeds a stream that you have opened, and have not yet used.
  window_reader(reader& file, events::stream what, pull_options options = {});
  window_reader(window_reader&&) noexcept;
  window_reader& operator=(window_reader&&) noexcept;
  ~window_reader();

  /// Returns the next window, or nothing at the end.
  std::optional<events::window> next();

  /// In place of `next`: gives `sink` every window, while another thread reads ahead. Throws
  /// `limit_error`, before much is written, past the context's `max_windows` or past `max_bytes`.
  /// By default `max_bytes` is 8 GiB, or 100 times the file if that is more.
  void write_to(window_sink& sink, std::optional<std::uint64_t> max_bytes = {});

  /// Reads the file once before the first window, after which the stream's `total_windows` is
  /// known. A pipe is first copied, as `reader::make_rewindable` does.
  void preview_file();
  /// How many windows there will be. It previews the file only if it must.
  std::uint64_t count_windows();

  /// The stream gives the windows' shape and type.
  const events::stream& stream() const;
  /// The stream's report, plus what the filters dropped or repaired as awkward.
  events::stream_report report() const;

  /// The warnings of the reader and of the filters, so far.
  std::vector<std::string> warnings() const;
  std::vector<message> warning_messages() const;
  /// Whether some of the file was left unread, before the first window or after the last.
  /// @{
  bool started_late() const;
  bool ended_early() const;
  /// @}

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
  struct state;
  std::unique_ptr<state> state_;
};

enum class tensor_format : std::uint8_t {
  hdf5,  ///< The dataset "data", with a chunk for each window, compressed with Blosc and zstd.
  npy,
};

struct tensor_writer_options {
  /// By default, a name in .h5 or .hdf5 means HDF5, and any other .npy.
  std::optional<tensor_format> format{};
  std::optional<extents> item_shape{};  ///< Of what is appended. By default that of a window.
  unsigned threads = 0;  ///< How many compress. With 0, as many as the windows' context has.
};

/// A sink that stacks the windows of `source` in a file. The file appears whole at `commit`, or not
/// at all.
class tensor_writer final : public window_sink {
 public:
  tensor_writer(const std::filesystem::path& path, const window_reader& source,
                const tensor_writer_options& options = {});
  ~tensor_writer() override;

  bool needs_count() const override;
  void expect(std::uint64_t num_windows) override;
  void append(const events::window& next) override;
  void commit();
  /// See `npy_writer::unfinished_path`.
  const std::filesystem::path& unfinished_path() const;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace densefold::io
#pragma GCC visibility pop

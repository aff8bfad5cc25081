#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/time_bounds.hpp"
#include "densefold/error.hpp"
#include "densefold/events/raw.hpp"
#include "densefold/events/view.hpp"
#include "io/read/tables/stored_values.hpp"

namespace densefold::detail {

/// A place between two blocks, from which any source of the same file can go on.
struct bookmark {
  /// Tells which of two places has more events behind it: a byte offset, say, or an event's number.
  std::uint64_t position = 0;
  std::any state{};  ///< What else carries over. It is small, and refers to no source.
};

/// Decodes one format for an `io::reader`, for one pass over a file. Its calls mirror the reader's.
class event_source {
 public:
  event_source() = default;
  event_source(const event_source&) = delete;
  event_source& operator=(const event_source&) = delete;
  virtual ~event_source() = default;

  virtual std::string_view format() const = 0;
  virtual std::optional<events::sensor_size> sensor() const = 0;
  /// `triggers` is null if they are only to be counted. `wanted` is a hint for the number of
  /// events, and 0 means whatever is cheapest. The result is empty only at the end.
  virtual events::view next_events(std::vector<events::trigger>* triggers, std::size_t wanted) = 0;
  /// What `next_events` has counted so far.
  virtual events::raw_tally tally() const = 0;
  virtual std::vector<message> warnings(const events::raw_tally& decoded) const = 0;

  virtual std::optional<events::raw_format> raw_format() const { return std::nullopt; }
  /// Called only if there is a `raw_format`.
  virtual events::raw_view next_raw(std::uint64_t /*max_bytes*/) { return {}; }

  /// All events, if they are fixed-size records that threads can read in parallel. A bookmark's
  /// position is then an event's number, and its state is valid at any position.
  virtual std::optional<stored_records> all_records() const { return std::nullopt; }

  // For slices. A `time_index` skims one source from start to end, and marks places on the way. A
  // slice resumes a new source at such a place. Its blocks need not end where the skims did.

  /// The current place. Nothing if it could not resume there, as inside a packet.
  virtual std::optional<bookmark> mark() const { return std::nullopt; }
  /// Goes forward to a place that was marked in this file.
  virtual void resume(const bookmark& /*place*/) {}
  /// Skips some events and triggers, and returns bounds on their times, which may be loose. Nothing
  /// at the end. By default it decodes a block; a format may know a quicker way.
  virtual std::optional<time_bounds> skim();
  /// Whether `skim` has taken its bounds from an index in the file, which may be wrong.
  virtual bool has_believed_an_index() const { return false; }
  /// How far a slice must then read before its start and after its end.
  virtual std::int64_t index_margin_us() const { return 0; }
  /// The time of the first event at a marked place. Called only if it `has_believed_an_index`.
  virtual std::optional<std::int64_t> time_at(const bookmark& /*place*/) { return std::nullopt; }
  /// Whether reaching an event means decompressing most of those before it.
  virtual bool is_one_piece() const { return false; }
};

/// The size that a file states, if both sides are from 1 to 65535.
std::optional<events::sensor_size> sensor_if_valid(std::int64_t width, std::int64_t height);

/// The bounds on the times of a block and of its triggers.
time_bounds bounds_of(const events::view& block, std::span<const events::trigger> triggers);

/// The same source, with `shift_us` added to every time.
std::unique_ptr<event_source> shifted_by(std::int64_t shift_us,
                                         std::unique_ptr<event_source> source);

/// The same source, with 1 taken from every x and y. An x or a y of 0 is then a `data_error`.
std::unique_ptr<event_source> counted_from_zero(const input_file& file,
                                                std::unique_ptr<event_source> source);

}  // namespace densefold::detail

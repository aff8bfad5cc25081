#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "densefold/events/raw.hpp"
#include "densefold/events/view.hpp"

namespace densefold::detail {

/// One format's part of an `io::reader`, for one pass over a file. The calls are the reader's.
class event_source {
 public:
  event_source() = default;
  event_source(const event_source&) = delete;
  event_source& operator=(const event_source&) = delete;
  virtual ~event_source() = default;

  virtual std::string_view format() const = 0;
  virtual std::optional<events::sensor_size> sensor() const = 0;
  /// `triggers` is null if they are only to be counted.
  virtual events::view next_events(std::vector<events::trigger>* triggers) = 0;
  /// Of `next_events`.
  virtual events::raw_tally tally() const = 0;
  virtual std::vector<std::string> warnings(const events::raw_tally& decoded) const = 0;

  virtual std::optional<events::raw_format> raw_format() const { return std::nullopt; }
  /// Called only if there is a `raw_format`.
  virtual events::raw_view next_raw(std::uint64_t /*max_bytes*/) { return {}; }
};

}  // namespace densefold::detail

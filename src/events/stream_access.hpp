#pragma once

#include "densefold/events/stream.hpp"

namespace densefold::detail {

/// A stream's private steps, for code that pulls windows. After `lend` or `end_input`, call `next`
/// until it gives nothing. If that throws, or the input goes away, call `abandon`.
struct stream_access {
  static void lend(events::stream& target, const auto& chunk) { target.lend(chunk); }
  static void end_input(events::stream& target) { target.end_input(); }
  static std::optional<events::window> next(events::stream& source) { return source.next(); }
  static void abandon(events::stream& target) { target.abandon(); }
};

}  // namespace densefold::detail

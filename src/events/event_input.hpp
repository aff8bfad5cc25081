#pragma once

#include <array>
#include <string_view>

#include "densefold/events/view.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail {

/// Whether a view's x and y must be integers, or may be floats.
enum class coordinates : std::uint8_t { whole, fractional };

inline bool has_fractional_coordinates(const events::view& events) {
  return is_float(events.x.dtype) || (events.y.data != nullptr && is_float(events.y.dtype));
}

/// A caller's view, checked and put in the seam's terms. Fields of one record share a buffer, so
/// that a backend which copies its input copies each byte once.
class event_input {
 public:
  event_input(std::string_view call, const events::view& events,
              coordinates taken = coordinates::whole);
  event_input(const event_input&) = delete;
  event_input& operator=(const event_input&) = delete;

  const input& get() const { return input_; }

 private:
  std::array<buffer, 4> parts_;
  input input_;
};

}  // namespace densefold::detail

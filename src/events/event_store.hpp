#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "dispatch/dispatcher.hpp"
#include "dispatch/operations/event_math.hpp"
#include "events/plan/slicing.hpp"

namespace densefold::detail {

/// Events on the host, with their times repaired. An event that the rules drop keeps its index, but
/// is moved outside the sensor. Indices count all events since `begin`, discarded or not.
class event_store {
 public:
  /// Empties the store. `op` gives the sensor and the rules.
  void begin(std::string_view call, const accumulate_operation& op);

  /// A reader of `in`, or of a copy if it is on a device. Valid until the next call.
  event_reader on_host(dispatcher& dispatch, const input& in);

  /// Throws `data_error` for an event that the rules refuse.
  void append(const event_reader& events, call_costs& costs);
  void tick(std::int64_t now_us);
  void discard_before(std::uint64_t index);

  events::view view(std::uint64_t first, std::uint64_t end) const;
  /// The index of the first held event at or after `time_us`, or else `end_index`.
  std::uint64_t count_before(std::int64_t time_us) const;
  std::uint64_t first_index() const { return first_; }
  std::uint64_t end_index() const { return end_; }

  stream_summary summary() const;
  const event_tally& tally() const { return tally_; }
  std::int64_t shift_us() const { return clock_.shift_us; }

 private:
  void make_room(std::uint64_t more, call_costs& costs);
  void copy_block(const event_reader& block);
  bool accept_if_regular(std::size_t size);
  void repair(const event_reader& block);

  std::string_view call_;
  accumulate_operation op_;
  std::optional<std::int64_t> first_us_;
  event_clock clock_;
  event_tally tally_;

  std::vector<std::int64_t> t_;
  std::vector<std::uint16_t> x_, y_;
  std::vector<std::int8_t> p_;
  bool is_fractional_ = false;  ///< If so, `real_x_` and `real_y_` are used; a dropped x is NaN.
  std::vector<float> real_x_, real_y_;
  std::uint64_t base_ = 0;  ///< The index of the arrays' first element.
  std::uint64_t first_ = 0;
  std::uint64_t end_ = 0;

  std::array<host_scratch, 4> downloads_;
};

}  // namespace densefold::detail

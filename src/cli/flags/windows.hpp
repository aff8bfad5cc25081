#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "densefold/events/representation.hpp"

namespace densefold::cli {

/// The flags with which every tensor command cuts a recording into windows.
class window_flags {
 public:
  flag_group flags();
  /// As `flags`, but --ends and --windows set `pattern`, since each recording has its own file of
  /// times. One placeholder window stands in for that file's rows.
  flag_group flags_with_pattern(std::string& pattern);

  /// Sets the windows' duration, unless a flag has given a duration, a count or a list.
  void default_to(std::int64_t duration_us);

  /// Makes them `windows` for every representation, so that labels can decide where they end.
  void make_each_a_tensor() { is_each_a_tensor_ = true; }

  /// A representation with a `window_us` takes regular windows as its own slicing. All else becomes
  /// `windows`. `what` then borrows from this.
  void apply_to(events::representation& what) const;

 private:
  bool are_listed() const { return !list_.empty() || !ends_us_.empty(); }
  bool apply_as_slicing(events::representation& what) const;
  events::windowing as_windowing() const;
  double overlap() const;

  double window_us_ = 0;
  std::int64_t count_ = 0;
  std::string overlap_ = "0";  ///< Its unit depends on the other flags.
  bool is_each_a_tensor_ = false;
  std::vector<interval> list_;
  std::vector<std::int64_t> ends_us_;
};

}  // namespace densefold::cli

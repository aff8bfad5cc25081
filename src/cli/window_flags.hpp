#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace densefold::cli {

/// The flags with which frames and surface cut time into windows.
class window_flags {
 public:
  flag bins_flag();
  flag window_flag();
  flag overlap_flag(std::string help);
  flag partial_flag();
  flag merge_flag();

  /// How many of --bins and --window were given.
  int modes_given() const { return int{bins_ != 0} + int{window_us_ != 0}; }

  template <class Options>
  void apply_to(Options& options) const {
    options.bins = bins_;
    options.window_us = window_us_;
    options.overlap = overlap();
    options.keep_partial = keep_partial_;
    options.merge_polarities = merge_polarities_;
  }

 private:
  double overlap() const;

  std::int64_t bins_ = 0;
  double window_us_ = 0;
  std::string overlap_ = "0";  ///< Its unit depends on the other flags.
  std::optional<bool> keep_partial_;
  bool merge_polarities_ = false;
};

}  // namespace densefold::cli

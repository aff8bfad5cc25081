#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "densefold/events/raw.hpp"

namespace densefold::scene {

/// A stream of any length from a short one, which is repeated end to end with its clock moved on. A
/// lap lasts from its first TIME_HIGH to the end of its last, and must be under one clock wrap.
class laps {
 public:
  /// Takes whole words. Throws `argument_error` if none is a TIME_HIGH.
  laps(events::raw_format format, std::string words);

  /// The next lap's words, valid until the next call. The first lap is the words as given.
  std::string_view next();

 private:
  std::string words_;
  std::size_t word_size_;
  std::uint32_t high_mask_;
  std::vector<std::size_t> high_offsets_;
  std::uint32_t period_ = 0;  ///< In steps of TIME_HIGH.
  bool has_begun_ = false;
};

}  // namespace densefold::scene

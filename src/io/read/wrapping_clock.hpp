#pragma once

#include <cstdint>
#include <span>

namespace densefold::detail {

/// Extends 32-bit times to 64 bits across their wraps, which come every 71.6 minutes.
class wrapping_clock {
 public:
  /// Unwraps the next stored times, in place.
  void unwrap(std::span<std::int64_t> times) {
    if (times.empty()) return;
    std::int64_t changed_bits = 0;
    for (const std::int64_t stored : times) changed_bits |= stored ^ last_;
    if (changed_bits >= half_range) {
      for (std::int64_t& time : times) time = unwrap(time);
      return;
    }
    last_ = times.back();
    if (base_ == 0) return;
    for (std::int64_t& time : times) time += base_;
  }

  /// A fall by half the range or more is a wrap. Unsorted times may also step back over one.
  std::int64_t unwrap(std::int64_t stored) {
    if (last_ - stored >= half_range) base_ += range;
    if (stored - last_ >= range - max_step_back && base_ > 0) base_ -= range;
    last_ = stored;
    return base_ + stored;
  }

 private:
  static constexpr std::int64_t range = std::int64_t{1} << 32;
  static constexpr std::int64_t half_range = range / 2;
  static constexpr std::int64_t max_step_back = 1'000'000;

  std::int64_t base_ = 0;
  std::int64_t last_ = 0;
};

}  // namespace densefold::detail

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dispatch/operations/augment.hpp"

namespace densefold::detail {

/// Rotates and zooms planes on the host. It keeps its memory when it is used again.
class plane_resampler {
 public:
  /// One shuffle of 16 bytes of a source row gives at least the first of 16 bytes of the result.
  struct shuffle {
    std::uint32_t from = 0;
    std::uint32_t to = 0;
    std::array<std::uint8_t, 16> places{};  ///< 0x80 stands for a zero.
  };

  void begin(const resampling& rule, events::sensor_size size, std::uint32_t value_bytes);
  void resample(const std::byte* plane, std::byte* out) const;

 private:
  void plan_rotation(const resampling& rule);
  void plan_zoom(const resampling& rule);

  events::sensor_size size_{};
  std::uint32_t value_bytes_ = 0;
  /// With a rotation, each pixel's source. Below 0, here and in the next two, stands for a zero.
  std::vector<std::int32_t> pixels_;
  /// A zoom alone moves whole rows, and the bytes of every row alike.
  std::vector<std::int32_t> rows_;
  std::vector<std::int32_t> row_bytes_;
  std::vector<shuffle> shuffles_;
  std::uint32_t num_shuffled_ = 0;  ///< The bytes of a row that those give.
};

}  // namespace densefold::detail

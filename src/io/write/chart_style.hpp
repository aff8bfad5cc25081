#pragma once

// The colours and letters of a line chart.

#include "io/write/canvas.hpp"

namespace densefold::detail::drawing::chart {

inline constexpr colour paper{255, 255, 255};
inline constexpr colour grid_ink{226, 229, 234};
inline constexpr text_style heading_text{16, {30, 34, 40}};
inline constexpr text_style label_text{11, {30, 34, 40}};
inline constexpr text_style tick_text{10, {105, 112, 122}};

}  // namespace densefold::detail::drawing::chart

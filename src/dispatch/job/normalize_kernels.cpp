#include "dispatch/job/normalize_kernels.hpp"

#include <algorithm>
#include <array>

#include "base/host_memory.hpp"
#include "base/types.hpp"
#include "dispatch/operations/event_math.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dispatch/job/normalize_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::HWY_NAMESPACE {

/// An array for each sum, so that the lanes are vectors.
using lane_sums = std::array<std::array<double, moments::lanes>, 3>;

template <std::size_t Rows, class Real>
void add_rows(const Real* values, std::size_t num_lanes, lane_sums& lanes) {
  for (std::size_t i = 0; i < num_lanes; ++i) {
    moments own{lanes[0][i], lanes[1][i], lanes[2][i]};
    for (std::size_t row = 0; row < Rows; ++row) {
      own += moments::of(values[row * moments::lanes + i]);
    }
    lanes[0][i] = own.count;
    lanes[1][i] = own.sum;
    lanes[2][i] = own.squares;
  }
}

template <class Real>
moments moments_of(const Real* values, std::size_t size) {
  constexpr std::size_t rows_together = 4;  // They share one load and one store of the sums.
  constexpr std::size_t step = rows_together * moments::lanes;
  lane_sums lanes{};
  std::size_t done = 0;
  for (; done + step <= size; done += step) {
    // The processor does not follow several rows at once by itself.
    const std::size_t next_end = std::min(done + 2 * step, size);
    for (std::size_t i = done + step; i < next_end; i += cache_line_bytes / sizeof(Real)) {
      __builtin_prefetch(values + i);
    }
    add_rows<rows_together>(values + done, moments::lanes, lanes);
  }
  for (; done < size; done += moments::lanes) {
    add_rows<1>(values + done, std::min<std::size_t>(moments::lanes, size - done), lanes);
  }
  moments total{};
  for (unsigned i = 0; i < moments::lanes; ++i) total += {lanes[0][i], lanes[1][i], lanes[2][i]};
  return total;
}

moments moments_of_tile(const void* values, dtype type, std::size_t size) {
  return type == dtype::float32 ? moments_of(static_cast<const float*>(values), size)
                                : moments_of(static_cast<const double*>(values), size);
}

template <class Out>
void normalize_as(normaliser rule, const void* values, std::size_t size, void* output) {
  const auto* from = static_cast<const normalized_from<Out>*>(values);
  auto* to = static_cast<Out*>(output);
  for (std::size_t i = 0; i < size; ++i) to[i] = to_output<Out>(rule(from[i]));
}

void normalize_tile(const normaliser& rule, const void* values, std::size_t size, dtype type,
                    void* output) {
  if (type == dtype::float16) return normalize_as<float16>(rule, values, size, output);
  if (type == dtype::float32) return normalize_as<float>(rule, values, size, output);
  normalize_as<double>(rule, values, size, output);
}

}  // namespace densefold::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace densefold::detail {

HWY_EXPORT(moments_of_tile);
HWY_EXPORT(normalize_tile);

moments moments_of_tile(const void* values, dtype type, std::size_t size) {
  return HWY_DYNAMIC_DISPATCH(moments_of_tile)(values, type, size);
}

void normalize_tile(const normaliser& rule, const void* values, std::size_t size, dtype type,
                    void* output) {
  HWY_DYNAMIC_DISPATCH(normalize_tile)(rule, values, size, type, output);
}

}  // namespace densefold::detail
#endif

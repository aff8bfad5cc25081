#include "events/plan/slice_grid.hpp"

#include <algorithm>
#include <cmath>

#include "dispatch/operations/event_math.hpp"

namespace densefold::detail {
namespace {

struct quotient {
  std::int64_t whole = 0;
  std::int64_t remainder = 0;

  std::int64_t rounded_up() const { return whole + (remainder > 0 ? 1 : 0); }
};

/// a b / c, for numbers that are not negative and whose product may not fit.
quotient multiply_divide(std::int64_t a, std::int64_t b, std::int64_t c) {
  if (std::int64_t product = 0; !__builtin_mul_overflow(a, b, &product)) {
    return {product / c, product % c};
  }
  __extension__ const auto product = static_cast<__int128>(a) * b;
  return {static_cast<std::int64_t>(product / c), static_cast<std::int64_t>(product % c)};
}

bool is_whole(double value) { return value == std::floor(value); }

}  // namespace

slice even_parts::operator[](std::int64_t k) const {
  // With no length, everything belongs to the first part.
  if (length == 0) return {origin + (k > 0 ? 1 : 0), origin + 1, origin};
  const quotient end = multiply_divide(k + 1, length, parts);
  return {origin + multiply_divide(k, length, parts).rounded_up(), origin + end.rounded_up(),
          origin + end.whole, static_cast<double>(end.remainder) / static_cast<double>(parts)};
}

slice voxel_steps::operator[](std::int64_t k) const {
  if (scale == 0) return {origin, origin + span};
  const quotient centre = multiply_divide(k, span, scale);
  const std::int64_t end = k < scale ? multiply_divide(k + 1, span, scale).rounded_up() : span + 1;
  return {origin + centre.rounded_up(), origin + end,
          centre.remainder > 0 ? scale - centre.remainder : 0};
}

slice sliding_windows::operator[](std::int64_t k) const {
  if (is_whole(stride) && is_whole(width)) {
    const std::int64_t begin = origin + k * static_cast<std::int64_t>(stride);
    const std::int64_t end = begin + static_cast<std::int64_t>(width);
    return {begin, end, end};
  }
  const double added = rounds_with_origin ? static_cast<double>(origin) : 0;
  const std::int64_t base = rounds_with_origin ? 0 : origin;
  const auto begin_of = [&](std::int64_t i) { return static_cast<double>(i) * stride + added; };
  // Windows that abut share one rounded edge, so that no event falls between them.
  const double end = stride == width ? begin_of(k + 1) : begin_of(k) + width;
  return {base + static_cast<std::int64_t>(std::ceil(begin_of(k))),
          base + static_cast<std::int64_t>(std::ceil(end)),
          base + static_cast<std::int64_t>(std::floor(end)), end - std::floor(end)};
}

slice event_runs::operator[](std::int64_t k) const {
  const auto begin = static_cast<std::int64_t>(static_cast<double>(k) * stride);
  return {begin, begin + width};
}

slice doubling_parts::operator[](std::int64_t k) const {
  const auto edge = [&](std::int64_t i) { return i == 0 ? 0 : ((length - 1) >> (parts - i)) + 1; };
  return {origin + edge(k), origin + edge(k + 1)};
}

slice rvt_parts::operator[](std::int64_t k) const {
  const auto position_of = [&](std::int64_t offset) {
    const float share = static_cast<float>(offset) / static_cast<float>(length);
    if (!doubles) return share * static_cast<float>(parts);
    const auto rounded_log = [](double value) { return static_cast<float>(std::log(value)); };
    const float bounded = std::clamp(share, static_cast<float>(1e-6), static_cast<float>(1 - 1e-6));
    return static_cast<float>(parts) - rounded_log(bounded) / rounded_log(0.5);
  };
  const auto edge = [&](std::int64_t i) {
    return first_not<std::int64_t>(0, i == 0 ? 0 : length + 1, [&](std::int64_t offset) {
      return position_of(offset) < static_cast<double>(i);
    });
  };
  return {origin + edge(k), origin + edge(k + 1)};
}

slice listed_ends::operator[](std::int64_t k) const {
  const std::int64_t begin = k == 0 ? origin : std::max(origin, ends[k - 1]);
  return {std::min(begin, ends[k]), ends[k], ends[k]};
}

slice slice_grid::operator[](std::uint64_t k) const {
  slice result =
      std::visit([k](const auto& at) { return at[static_cast<std::int64_t>(k)]; }, pattern);
  result.begin = std::min(result.begin, limit);
  result.end = std::min(result.end, limit);
  if (!ends_at_limit || k + 1 < size) return result;
  // Rounding must not put the nominal end of a window before its last event.
  if (std::holds_alternative<sliding_windows>(pattern)) return {result.begin, limit, limit - 1};
  result.end = limit;
  return result;
}

}  // namespace densefold::detail

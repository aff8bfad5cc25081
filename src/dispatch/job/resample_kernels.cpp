#include "dispatch/job/resample_kernels.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dispatch/job/resample_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::HWY_NAMESPACE {

/// Returns false if this instruction set cannot shuffle bytes.
bool shuffle_row([[maybe_unused]] std::span<const plane_resampler::shuffle> shuffles,
                 [[maybe_unused]] const std::uint8_t* row, [[maybe_unused]] std::uint8_t* out) {
#if HWY_TARGET != HWY_SCALAR
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::FixedTag<std::uint8_t, 16> d;
  for (const auto& [from, to, places] : shuffles) {
    hn::StoreU(hn::TableLookupBytesOr0(hn::LoadU(d, row + from), hn::LoadU(d, places.data())), d,
               out + to);
  }
#endif
  return HWY_TARGET != HWY_SCALAR;
}

}  // namespace densefold::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace densefold::detail {
namespace {

template <class Value>
void gather(std::span<const std::int32_t> sources, const void* from, void* to) {
  const auto* const values = static_cast<const Value*>(from);
  auto* const out = static_cast<Value*>(to);
  for (std::size_t i = 0; i < sources.size(); ++i) out[i] = sources[i] < 0 ? 0 : values[sources[i]];
}

}  // namespace

HWY_EXPORT(shuffle_row);

void plane_resampler::begin(const resampling& rule, events::sensor_size size,
                            std::uint32_t value_bytes) {
  size_ = size;
  value_bytes_ = value_bytes;
  pixels_.clear();
  rule.rotates() ? plan_rotation(rule) : plan_zoom(rule);
}

void plane_resampler::plan_rotation(const resampling& rule) {
  for (std::int32_t y = 0; y < size_.height; ++y) {
    for (std::int32_t x = 0; x < size_.width; ++x) {
      const events::pixel from = rule.source_of(size_, x, y);
      pixels_.push_back(from.y * size_.width + from.x);
    }
  }
}

void plane_resampler::plan_zoom(const resampling& rule) {
  const auto [left, top] = rule.to.corner;
  rows_.clear();
  for (std::int32_t y = 0; y < size_.height; ++y) rows_.push_back(rule.source_of(size_, left, y).y);
  row_bytes_.clear();
  const auto value_bytes = static_cast<std::int32_t>(value_bytes_);
  for (std::int32_t x = 0; x < size_.width; ++x) {
    const std::int32_t first = rule.source_of(size_, x, top).x * value_bytes;
    for (std::int32_t i = 0; i < value_bytes; ++i) row_bytes_.push_back(first + i);
  }

  shuffles_.clear();
  const auto length = static_cast<std::uint32_t>(row_bytes_.size());
  for (num_shuffled_ = 0; num_shuffled_ + 16 <= length;) {
    const std::span wanted = std::span(row_bytes_).subspan(num_shuffled_, 16);
    // Pixels rise along a row, so none of these is before the start of the first one's pixel.
    const auto first = std::ranges::find_if(wanted, [](std::int32_t at) { return at >= 0; });
    const std::uint32_t lowest = first == wanted.end() ? 0 : *first / value_bytes * value_bytes;
    shuffles_.push_back({std::min(lowest, length - 16), num_shuffled_});
    shuffle& next = shuffles_.back();
    for (std::size_t i = 0; i < 16 && (wanted[i] < 0 || wanted[i] - next.from < 16); ++i) {
      next.places.at(i) = wanted[i] < 0 ? 0x80 : wanted[i] - next.from;
      ++num_shuffled_;
    }
  }
}

void plane_resampler::resample(const std::byte* plane, std::byte* out) const {
  if (!pixels_.empty()) {
    switch (value_bytes_) {
      case 1: return gather<std::uint8_t>(pixels_, plane, out);
      case 2: return gather<std::uint16_t>(pixels_, plane, out);
      case 4: return gather<std::uint32_t>(pixels_, plane, out);
      default: return gather<std::uint64_t>(pixels_, plane, out);
    }
  }
  const std::size_t length = row_bytes_.size();
  auto* to = reinterpret_cast<std::uint8_t*>(out);
  for (const std::int32_t source : rows_) {
    if (source < 0) {
      std::memset(to, 0, length);
    } else {
      const auto* const row = reinterpret_cast<const std::uint8_t*>(plane) + source * length;
      const std::size_t done =
          HWY_DYNAMIC_DISPATCH(shuffle_row)(shuffles_, row, to) ? num_shuffled_ : 0;
      gather<std::uint8_t>(std::span(row_bytes_).subspan(done), row, to + done);
    }
    to += length;
  }
}

}  // namespace densefold::detail
#endif

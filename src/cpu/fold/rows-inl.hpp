// The layout in which each rank of each group is a row. Compiled once for each instruction set.

#if defined(DENSEFOLD_CPU_FOLD_ROWS) == defined(HWY_TARGET_TOGGLE)
#ifdef DENSEFOLD_CPU_FOLD_ROWS
#undef DENSEFOLD_CPU_FOLD_ROWS
#else
#define DENSEFOLD_CPU_FOLD_ROWS
#endif

#include "core/buffer.hpp"
#include "cpu/fold/scan-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::fold::HWY_NAMESPACE {

/// Rows one after another in a single bitmap.
template <class Bytes>
struct packed_rows {
  Bytes bytes;
  std::uint64_t row_bytes;

  HWY_INLINE Bytes row(std::uint64_t index) const { return bytes.subspan(index * row_bytes); }

  HWY_INLINE void clear() const { std::ranges::fill(bytes, std::byte{0}); }

  /// Calls `visit(address, room)` for byte `offset` of each row in turn. `room` bytes may be
  /// touched.
  template <class Visit>
  HWY_INLINE void down_column(const band& of, std::uint64_t offset, const Visit& visit) const {
    const std::uint64_t stride = row_bytes;
    const std::uint64_t size = bytes.size();
    auto* const data = bytes.data();
    std::uint64_t at = of.first_row * stride + offset;
    const std::uint64_t end = at + of.num_rows * stride;
    for (; at + 3 * stride < end && at + 3 * stride + 8 <= size; at += 4 * stride) {
      for (std::uint64_t i = 0; i < 4; ++i) visit(data + at + i * stride, 8);
    }
    for (; at < end; at += stride) visit(data + at, size - at);
  }
};

/// Rows that are separate bitmaps.
struct separate_rows {
  buffers parts;

  HWY_INLINE target row(std::uint64_t index) const { return parts[index].as<std::byte>(); }

  HWY_INLINE void clear() const {
    for (const buffer& each : parts) std::ranges::fill(each.as<std::byte>(), std::byte{0});
  }

  template <class Visit>
  HWY_INLINE void down_column(const band& of, std::uint64_t offset, const Visit& visit) const {
    for (const buffer& each : parts.subspan(of.first_row, of.num_rows)) {
      visit(each.data + offset, each.size_bytes - offset);
    }
  }
};

/// Bit j of row g R + r. Long runs of chunks are taken along each row, and short ones down all the
/// rows of a band, a word at a time.
template <class Found, class Retained>
struct rows {
  static constexpr std::uint64_t grain = 8;
  static constexpr std::uint64_t longest_short_run = 256;

  const fold_model& model;
  std::uint64_t num_chunks;
  Found found;
  Retained retained;

  HWY_INLINE std::uint64_t full_attention_hit() const {
    std::uint64_t hit = num_chunks;
    for (const band& each : model.bands) {
      if (each.is_full()) hit = leading_chunks(each, hit);
    }
    return hit;
  }

  HWY_INLINE std::uint64_t misses(const band& of, std::uint64_t first, std::uint64_t) const {
    std::uint64_t present = all_ones;
    found.down_column(of, first / 8, [&](const std::byte* word, std::uint64_t room) {
      present &= load_word(word, room);
    });
    return ~present;
  }

  HWY_INLINE void clear(std::uint64_t) const { retained.clear(); }

  HWY_INLINE void retain(std::uint64_t hit) const {
    for (const band& each : model.bands) retain(each, hit - std::min(hit, each.window), hit);
  }

 private:
  /// How many of the first `limit` chunks are in every row, before one that is not.
  HWY_INLINE std::uint64_t leading_chunks(const band& of, std::uint64_t limit) const {
    if (limit > longest_short_run) {
      for (std::uint64_t i = 0; i < of.num_rows; ++i) {
        limit = first_miss(found.row(of.first_row + i), limit, model.full_bits);
      }
      return limit;
    }
    for (std::uint64_t first = 0; first < limit; first += 64) {
      const std::uint64_t missing = misses(of, first, 64);
      if (missing != 0) return std::min(first + std::countr_zero(missing), limit);
    }
    return limit;
  }

  HWY_INLINE void retain(const band& of, std::uint64_t begin, std::uint64_t end) const {
    if (end - begin > longest_short_run) {
      for (std::uint64_t i = 0; i < of.num_rows; ++i) {
        fill_bits(retained.row(of.first_row + i).data(), begin, end, true);
      }
      return;
    }
    // A row's last word may spill zeros into later rows, so those must be written after it.
    for (std::uint64_t column = words_for(end); column-- > begin / 64;) {
      const std::uint64_t first = 64 * column;
      const std::uint64_t ones = low_bits(end - first) & ~low_bits(std::max(begin, first) - first);
      retained.down_column(of, 8 * column, [ones](std::byte* word, std::uint64_t room) {
        store_word(ones, word, room);
      });
    }
  }
};

}  // namespace densefold::detail::cpu::fold::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

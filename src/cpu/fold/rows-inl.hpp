// The layout in which each rank of each group is a row. Compiled once for each instruction set.

#if defined(DENSEFOLD_CPU_FOLD_ROWS) == defined(HWY_TARGET_TOGGLE)
#ifdef DENSEFOLD_CPU_FOLD_ROWS
#undef DENSEFOLD_CPU_FOLD_ROWS
#else
#define DENSEFOLD_CPU_FOLD_ROWS
#endif

#include "cpu/fold/scan-inl.hpp"
#include "dispatch/buffer.hpp"

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::fold::HWY_NAMESPACE {

/// Rows one after another in a single bitmap. Several short ones share a word.
template <class Bytes>
class adjacent_rows {
 public:
  HWY_INLINE adjacent_rows(const fold_model& model, std::uint64_t num_chunks, Bytes bytes)
      : bytes_(bytes), row_bytes_(bytes_for(num_chunks)) {
    // A power of two that divides the number of rows in every range.
    const std::uint64_t fit = row_bytes_ <= 4 ? 8 >> std::bit_width(row_bytes_ - 1) : 1;
    step_ = row_bytes_ << std::countr_zero(model.num_ranks | fit);
  }

  HWY_INLINE Bytes row(std::uint64_t index) const { return bytes_.subspan(index * row_bytes_); }

  /// The AND of the range's words at byte `offset`. Bits past the end of a row are arbitrary.
  HWY_INLINE std::uint64_t intersect(const group_range& of, std::uint64_t offset) const {
    std::uint64_t word = all_ones;
    down_column(of, offset, [&](const std::byte* at, auto room) { word &= load_word(at, room); });
    for (std::uint64_t half = step_ / 2; half >= row_bytes_; half /= 2) word &= word >> (8 * half);
    return word;
  }

  /// Writes `word` at byte `offset` of each of the range's rows. Zeros may spill into later rows.
  HWY_INLINE void spread(const group_range& of, std::uint64_t offset, std::uint64_t word) const {
    for (std::uint64_t done = row_bytes_; done < step_; done *= 2) word |= word << (8 * done);
    down_column(of, offset, [word](std::byte* at, auto room) { store_word(word, at, room); });
  }

  HWY_INLINE void clear() const { zero(bytes_); }

 private:
  template <class Visit>
  HWY_INLINE void down_column(const group_range& of, std::uint64_t offset,
                              const Visit& visit) const {
    std::uint64_t at = of.first_row * row_bytes_ + offset;
    const std::uint64_t end = at + of.num_rows * row_bytes_;
    const std::uint64_t size = bytes_.size();
    const std::uint64_t roomy_end = std::min(end, size - std::min<std::uint64_t>(size, 7));
    for (; at < roomy_end; at += step_) visit(&bytes_[at], 8);
    for (; at < end; at += step_) visit(&bytes_[at], size - at);
  }

  Bytes bytes_;
  std::uint64_t row_bytes_;
  std::uint64_t step_;
};

/// The same for rows that are separate bitmaps.
struct listed_rows {
  buffers parts;

  HWY_INLINE target row(std::uint64_t index) const { return parts[index].as<std::byte>(); }

  HWY_INLINE std::uint64_t intersect(const group_range& of, std::uint64_t offset) const {
    std::uint64_t word = all_ones;
    for (const buffer& each : parts.subspan(of.first_row, of.num_rows)) {
      word &= load_word(each.data + offset, each.size_bytes - offset);
    }
    return word;
  }

  HWY_INLINE void spread(const group_range& of, std::uint64_t offset, std::uint64_t word) const {
    for (const buffer& each : parts.subspan(of.first_row, of.num_rows)) {
      store_word(word, each.data + offset, each.size_bytes - offset);
    }
  }

  HWY_INLINE void clear() const {
    for (const buffer& each : parts) zero(each.as<std::byte>());
  }
};

/// Bit j of row g R + r. Long runs of chunks are taken along each row, and short ones down all the
/// rows of a range, a word at a time.
template <class Found, class Retained>
struct rows {
  const fold_model& model;
  std::uint64_t num_chunks;
  Found found;
  Retained retained;

  HWY_INLINE std::uint64_t full_attention_hit() const {
    std::uint64_t hit = num_chunks;
    for (const group_range& each : model.group_ranges) {
      if (each.is_full()) hit = leading_chunks(each, hit);
    }
    return hit;
  }

  HWY_INLINE bool is_surely_servable(std::uint64_t length) const {
    if (model.longest_window > strided_fields::max_bits) return false;
    const std::uint64_t first = (length - std::min(length, model.longest_window)) / 8 * 8;
    for (const group_range& each : model.group_ranges) {
      if (each.is_full()) continue;
      // The window ends at the top of the word.
      const std::uint64_t missing = misses(each, first, 64) << (64 - (length - first));
      if (missing >> (64 - each.window) != 0) return false;
    }
    return true;
  }

  HWY_INLINE std::uint64_t misses(const group_range& of, std::uint64_t first, std::uint64_t) const {
    return ~found.intersect(of, first / 8);
  }

  HWY_INLINE void clear(std::uint64_t) const { retained.clear(); }

  HWY_INLINE void retain(std::uint64_t hit) const {
    for (const group_range& each : model.group_ranges) {
      retain(each, hit - std::min(hit, each.window), hit);
    }
  }

  HWY_INLINE std::uint64_t leading_chunks(const group_range& of, std::uint64_t limit) const {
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

 private:
  HWY_INLINE void retain(const group_range& of, std::uint64_t begin, std::uint64_t end) const {
    if (end - begin > longest_short_run) {
      for (std::uint64_t i = 0; i < of.num_rows; ++i) {
        append_ones(retained.row(of.first_row + i), begin, end - begin);
      }
      return;
    }
    // A row's last word may spill zeros into later rows, so those must be written after it.
    for (std::uint64_t column = words_for(end); column-- > begin / 64;) {
      const std::uint64_t first = 64 * column;
      const std::uint64_t ones = low_bits(end - first) & ~low_bits(std::max(begin, first) - first);
      retained.spread(of, 8 * column, ones);
    }
  }
};

using separate_rows = rows<listed_rows, listed_rows>;

struct packed_rows : rows<adjacent_rows<source>, adjacent_rows<target>> {
  HWY_INLINE packed_rows(const fold_model& of, std::uint64_t length, source in, target out)
      : rows{of, length, {of, length, in}, {of, length, out}} {}
};

}  // namespace densefold::detail::cpu::fold::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

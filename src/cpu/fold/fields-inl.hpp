// The two layouts in which a chunk's ranks lie side by side. Compiled once for each instruction
// set.

#if defined(DENSEFOLD_CPU_FOLD_FIELDS) == defined(HWY_TARGET_TOGGLE)
#ifdef DENSEFOLD_CPU_FOLD_FIELDS
#undef DENSEFOLD_CPU_FOLD_FIELDS
#else
#define DENSEFOLD_CPU_FOLD_FIELDS
#endif

#include "cpu/fold/scan-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::fold::HWY_NAMESPACE {

/// `count` chunks, a stride apart from bit `begin` on, and the same field of each.
struct fields {
  std::uint64_t begin;
  std::uint64_t count;
  std::uint64_t offset;
  std::uint64_t width;
};

#if HWY_TARGET != HWY_SCALAR
/// `incomplete_fields` for chunks as wide as a `Lane`. Reads whole vectors.
template <class Lane>
HWY_INLINE std::uint64_t incomplete_lanes(const std::byte* chunks, const fields& each) {
  const hn::Repartition<Lane, byte_tag> d;
  const auto field = hn::Set(d, static_cast<Lane>(low_bits(each.width) << each.offset));
  std::uint64_t flags = 0;
  for (std::uint64_t i = 0; i < each.count; i += hn::Lanes(d)) {
    const auto misses = hn::AndNot(hn::BitCast(d, load_bytes(chunks + i * sizeof(Lane))), field);
    std::uint64_t complete = 0;
    hn::StoreMaskBits(d, hn::Eq(misses, hn::Zero(d)), reinterpret_cast<std::uint8_t*>(&complete));
    flags |= complete << i;
  }
  return ~flags;
}
#endif

/// Bit i says whether field i has a zero. There are at most 64; bits past the last are arbitrary.
HWY_INLINE std::uint64_t incomplete_fields(source bits, const strided_fields& chunks,
                                           const fields& each) {
#if HWY_TARGET != HWY_SCALAR
  const std::uint64_t vector_bytes = hn::Lanes(byte_tag());
  const std::uint64_t bytes_read = hwy::RoundUpTo(each.count * chunks.stride / 8, vector_bytes);
  if (each.begin / 8 + bytes_read <= bits.size()) {
    const std::byte* const first = bits.data() + each.begin / 8;
    if (chunks.stride == 8) return incomplete_lanes<std::uint8_t>(first, each);
    if (chunks.stride == 16) return incomplete_lanes<std::uint16_t>(first, each);
    if (chunks.stride == 32) return incomplete_lanes<std::uint32_t>(first, each);
    if (chunks.stride == 64) return incomplete_lanes<std::uint64_t>(first, each);
  }
#endif
  std::uint64_t flags = 0;
  std::uint64_t position = each.begin + each.offset;
  if (each.width > strided_fields::max_bits) {
    for (std::uint64_t i = 0; i < each.count; ++i, position += chunks.stride) {
      std::uint64_t misses = 0;
      for (std::uint64_t done = 0; done < each.width; done += strided_fields::max_bits) {
        misses |= ~bits_at(bits, position + done) &
                  low_bits(std::min(each.width - done, strided_fields::max_bits));
      }
      flags |= std::uint64_t{misses != 0} << i;
    }
    return flags;
  }

  const std::uint64_t whole = chunks.first_bits * low_bits(each.width);
  const std::uint64_t below_top = chunks.first_bits * low_bits(each.width - 1);
  const std::uint64_t step = chunks.num_fields * chunks.stride;
  for (std::uint64_t i = 0; i < each.count; i += chunks.num_fields, position += step) {
    const std::uint64_t misses = ~bits_at(bits, position) & whole;
    if (misses == 0) continue;
    // The sum carries into the top bit of each field that has a miss below it.
    const std::uint64_t tops = ((misses & below_top) + below_top) | misses;
    flags |= chunks.gather(tops >> (each.width - 1) & chunks.first_bits) << i;
  }
  return flags;
}

HWY_NOINLINE inline void set_fields(target bits, const strided_fields& chunks, const fields& each) {
  const std::uint64_t end = each.begin + each.count * chunks.stride;
  const std::uint64_t step = chunks.num_fields * chunks.stride;
  const std::uint64_t whole = chunks.first_bits * low_bits(each.width);
  for (std::uint64_t position = each.begin + each.offset; position < end; position += step) {
    if (each.width > 64) {
      fill_bits(bits.data(), position, position + each.width, true);
    } else {
      set_bits_at(bits, position, whole & low_bits(end - position));
    }
  }
}

/// Bit (j G + g) R + r. A group range is one field of every chunk.
struct chunk_major {
  const fold_model& model;
  std::uint64_t num_chunks;
  source found;
  target retained;

  HWY_INLINE std::uint64_t full_attention_hit() const {
    return model.has_full_attention ? leading_chunks({}, num_chunks) : num_chunks;
  }

  /// Checks every full-attention range at once.
  HWY_INLINE std::uint64_t leading_chunks(const group_range&, std::uint64_t limit) const {
    return quick_divide(first_miss(found, limit * model.num_rows, model.full_bits), model.num_rows);
  }

  HWY_INLINE bool is_surely_servable(std::uint64_t length) const {
    const source needed = tail_for(length);
    const source there = found.subspan(length * model.num_rows / 8 - needed.size());
    return !needed.empty() &&
           first_miss(there, 8 * needed.size(), {needed.data()}) == 8 * needed.size();
  }

  HWY_INLINE std::uint64_t misses(const group_range& of, std::uint64_t first,
                                  std::uint64_t count) const {
    return incomplete_fields(found, model.chunks,
                             {first * model.num_rows, count, of.first_row, of.num_rows});
  }

  HWY_INLINE void clear(std::uint64_t hit) const {
    zero(retained.subspan(hit * model.num_rows / 8));
  }

  HWY_INLINE void retain(std::uint64_t hit) const {
    const source tail = tail_for(hit);
    const std::uint64_t bits_before_tail = hit * model.num_rows - 8 * tail.size();
    write_pattern(retained.data(), bits_before_tail, model.full_bits);
    if (!tail.empty()) {
      std::ranges::copy(tail, &retained[bits_before_tail / 8]);
      return;
    }
    for (const group_range& each : model.group_ranges) {
      if (each.is_full()) continue;
      const std::uint64_t count = std::min(hit, each.window);
      set_fields(retained, model.chunks,
                 {(hit - count) * model.num_rows, count, each.first_row, each.num_rows});
    }
  }

  HWY_INLINE source tail_for(std::uint64_t length) const {
    return model.tail.last(std::min(model.tail.size(), length * model.num_rows / 8));
  }
};

/// Bit (g C + j) R + r. What a group needs is one run of bits.
struct group_major {
  const fold_model& model;
  std::uint64_t num_chunks;
  source found;
  target retained;
  std::uint64_t first_bit = 0;

  HWY_INLINE std::uint64_t group_bits() const { return num_chunks * model.num_ranks; }

  HWY_INLINE std::uint64_t position(std::uint64_t group, std::uint64_t chunk) const {
    return first_bit + (group * num_chunks + chunk) * model.num_ranks;
  }

  HWY_INLINE std::uint64_t full_attention_hit() const {
    std::uint64_t hit = num_chunks;
    for (const group_range& each : model.group_ranges) {
      if (each.is_full()) hit = leading_chunks(each, hit);
    }
    return hit;
  }

  HWY_INLINE std::uint64_t leading_chunks(const group_range& of, std::uint64_t limit) const {
    const std::uint64_t whole = group_bits();
    const std::uint64_t end = position(of.end_group, 0);
    std::uint64_t begin = position(of.first_group, 0);
    std::uint64_t present = limit * model.num_ranks;
    if (present == whole) {
      // Until the first miss, the range's bits are one run.
      const std::uint64_t run = count_ones_from(found, begin, end - begin, model.full_bits);
      if (begin + run == end) return limit;
      // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a request here has chunks and ranks
      present = run < whole ? run : run % whole;
      begin += run - present + whole;
    }
    for (; begin < end; begin += whole) {
      present = count_ones_from(found, begin, present, model.full_bits);
    }
    return quick_divide(present, model.num_ranks);
  }

  HWY_INLINE bool is_surely_servable(std::uint64_t length) const {
    for (const group_range& each : model.group_ranges) {
      if (each.is_full()) continue;
      const std::uint64_t count = std::min(length, each.window);
      const std::uint64_t needed = count * model.num_ranks;
      const std::uint64_t end = position(each.end_group, 0);
      for (auto at = position(each.first_group, length - count); at < end; at += group_bits()) {
        if (!are_all_ones(found, at, needed, model.full_bits)) return false;
      }
    }
    return true;
  }

  HWY_INLINE std::uint64_t misses(const group_range& of, std::uint64_t first,
                                  std::uint64_t count) const {
    std::uint64_t flags = 0;
    for (std::uint64_t group = of.first_group; group < of.end_group; ++group) {
      flags |= incomplete_fields(found, model.chunks,
                                 {position(group, first), count, 0, model.num_ranks});
    }
    return flags;
  }

  HWY_INLINE void clear(std::uint64_t) const { zero(retained); }

  HWY_INLINE void retain(std::uint64_t hit) const {
    const std::uint64_t whole = group_bits();
    for (const group_range& each : model.group_ranges) {
      const std::uint64_t count = std::min(hit, each.window);
      const std::uint64_t begin = position(each.first_group, hit - count);
      const std::uint64_t end = position(each.end_group, 0);
      const std::uint64_t needed = count * model.num_ranks;
      if (needed == whole) {
        append_ones(retained, begin, end - begin);
      } else {
        for (std::uint64_t at = begin; at < end; at += whole) append_ones(retained, at, needed);
      }
    }
  }
};

}  // namespace densefold::detail::cpu::fold::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

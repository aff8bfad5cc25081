#include "cpu/accumulate/cell_kernels.hpp"

#include <numbers>
#include <span>

#include "cpu/prefetch.hpp"
#include "dispatch/operations/event_math.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/accumulate/cell_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// After foreach_target.h, like all that is compiled for each target.
#include <hwy/contrib/math/math-inl.h>

#include "cpu/accumulate/vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::HWY_NAMESPACE {

void pack_weights(const staged_events& events, const accumulate_rule& op, const slice& s,
                  packed_pair* weights) {
  const std::int32_t* cells = events.cells;
  const std::int32_t* times = events.times;
  // Every remainder is below 2^30, so it can be computed modulo 2^32.
  const auto scale = static_cast<std::uint32_t>(op.scale);
  const std::uint32_t at_base = scale * static_cast<std::uint32_t>(events.base_us - s.begin) +
                                static_cast<std::uint32_t>(s.anchor);
  const auto span = static_cast<std::int32_t>(op.span);
  for_each_vector<std::int32_t>(0, events.size, [=](auto d, std::size_t i) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(d)> du;
    const auto time = hn::BitCast(du, hn::LoadU(d, times + i));
    const auto remainder =
        hn::BitCast(d, hn::Add(hn::Mul(time, hn::Set(du, scale)), hn::Set(du, at_base)));
    // Flipping all bits of a pair, and adding 1, negates it. The low half is never 0, so no carry.
    const auto flip = hn::BroadcastSignBit(hn::ShiftLeft<1>(hn::LoadU(d, cells + i)));
    const auto low = hn::Sub(hn::Xor(hn::Sub(hn::Set(d, span), remainder), flip), flip);
    hn::StoreInterleaved2(hn::BitCast(du, low), hn::BitCast(du, hn::Xor(remainder, flip)), du,
                          reinterpret_cast<std::uint32_t*>(weights + i));
  });
}

/// The bits of `sums / span`, for whole numbers below 2^32, in half of a division's time. The
/// remainder is exact, and no such quotient is so near a tie that the correction could round
/// wrongly.
template <class D, class V>
HWY_INLINE V divide_by_span(D d, V sums, double span, [[maybe_unused]] double reciprocal) {
#if HWY_NATIVE_FMA
  const V estimate = hn::Mul(sums, hn::Set(d, reciprocal));
  const V remainder = hn::NegMulAdd(estimate, hn::Set(d, span), sums);
  return hn::MulAdd(remainder, hn::Set(d, reciprocal), estimate);
#else
  return hn::Div(sums, hn::Set(d, span));
#endif
}

/// Returns a `make` for `generate`.
HWY_INLINE auto pair_finisher(packed_pair* pairs, double span) {
  return [=, reciprocal = 1 / span](auto d, std::size_t i) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(d)> du;
    const auto pair = hn::LoadU(du, pairs + i);
    hn::StoreU(hn::Or(hn::ShiftRight<32>(pair), hn::Set(du, empty_pair << 32)), du, pairs + i);
    // The low half, placed under the exponent of 2^52, is a double: 2^52 + bias + sum.
    const auto raised =
        hn::Or(hn::BitCast(d, hn::And(pair, hn::Set(du, UINT32_MAX))), hn::Set(d, 0x1p52));
    return divide_by_span(d, hn::Sub(raised, hn::Set(d, 0x1p52 + pair_bias)), span, reciprocal);
  };
}

void finish_pairs(packed_pair* pairs, double span, const output_strip& out) {
  const auto finish = pair_finisher(pairs, span);
  if (out.type == dtype::float32) {
    return generate<double>(static_cast<float*>(out.data), out.size, out.bypass_cache, finish);
  }
  generate<double>(static_cast<double*>(out.data), out.size, out.bypass_cache, finish);
}

std::size_t list_marked_runs(const std::uint8_t* marks, std::size_t begin, std::size_t end,
                             std::int32_t* listed) {
  std::size_t count = 0;
  for_each_vector<std::int32_t>(begin, end, [&](auto d, std::size_t i) HWY_ATTR {
    const auto mark =
        hn::PromoteTo(d, hn::LoadU(hn::Rebind<std::uint8_t, decltype(d)>(), marks + i));
    const auto keep = hn::Gt(mark, hn::Zero(d));
    const auto first = hn::Mul(indices_from(d, i), hn::Set(d, run_cells));
    hn::StoreU(compress(d, first, keep), d, listed + count);
    count += hn::CountTrue(d, keep);
  });
  return count;
}

template <class Out>
void finish_pair_runs_as(packed_pair* pairs, std::span<const std::int32_t> runs, std::size_t first,
                         double span, const output_strip& strip) {
  constexpr std::size_t lead = 12;
  const hn::CappedTag<double, run_cells> d;
  const hn::Rebind<Out, decltype(d)> d_out;
  const auto finish = pair_finisher(pairs + first, span);
  auto* const out = static_cast<Out*>(strip.data);
  const auto write_with = [&, size = strip.size](const auto& store) HWY_ATTR {
    std::size_t i = 0;
    const auto for_runs_up_to = [&](std::size_t end, const auto& make) HWY_ATTR {
      for (; i < end; i += run_cells) {
        for (std::size_t j = 0; j < run_cells; j += hn::Lanes(d)) store(make(i + j), out + i + j);
      }
    };
    const auto zero = [&](std::size_t) HWY_ATTR { return hn::Zero(d_out); };
    for (std::size_t k = 0; k < runs.size(); ++k) {
      const std::int32_t soon = runs[std::min(k + lead, runs.size() - 1)];
      prefetch_for_write(pairs, soon);
      prefetch_for_write(pairs, soon + run_cells - 1);
      for_runs_up_to(runs[k] - first, zero);
      for_runs_up_to(i + 1,
                     [&](std::size_t j) HWY_ATTR { return narrow_to<Out>(d, finish(d, j)); });
    }
    for_runs_up_to(size, zero);
  };
  const std::size_t vector_bytes = hn::Lanes(d) * sizeof(Out);
  if (strip.bypass_cache && vector_bytes >= 16 &&
      reinterpret_cast<std::uintptr_t>(out) % vector_bytes == 0) {
    write_with([&](auto values, Out* to) HWY_ATTR { hn::Stream(values, d_out, to); });
    return hwy::FlushStream();
  }
  write_with([&](auto values, Out* to) HWY_ATTR { hn::StoreU(values, d_out, to); });
}

void finish_pair_runs(packed_pair* pairs, std::span<const std::int32_t> runs, std::size_t first,
                      double span, const output_strip& out) {
  if (out.type == dtype::float32) return finish_pair_runs_as<float>(pairs, runs, first, span, out);
  finish_pair_runs_as<double>(pairs, runs, first, span, out);
}

template <class D, class V>
HWY_INLINE auto to_real(D d, V integers) {
  if constexpr (sizeof(hn::TFromV<V>) < sizeof(hn::TFromD<D>)) {
    return hn::PromoteTo(d, integers);
  } else {
    return hn::ConvertTo(d, integers);
  }
}

/// 2^x for x in [-125, 0], within 1e-7 of the value. Half the work of `hn::Exp`.
template <class D, class V>
HWY_INLINE V power_of_two(D d, V x) {
  // Adding this rounds to a whole number, and leaves that in the low bits.
  const V rounder = hn::Set(d, 0x1.8p23F);
  const V raised = hn::Add(x, rounder);
  const V rest = hn::Sub(x, hn::Sub(raised, rounder));
  // A fit of 2^rest on [-1/2, 1/2].
  V value = hn::MulAdd(rest, hn::Set(d, 0.000153707049F), hn::Set(d, 0.00133998482F));
  value = hn::MulAdd(rest, value, hn::Set(d, 0.00961837359F));
  value = hn::MulAdd(rest, value, hn::Set(d, 0.0555032901F));
  value = hn::MulAdd(rest, value, hn::Set(d, 0.240226477F));
  value = hn::MulAdd(rest, value, hn::Set(d, 0.693147182F));
  value = hn::MulAdd(rest, value, hn::Set(d, 1.0F));
  const hn::RebindToUnsigned<D> du;
  return hn::BitCast(d,
                     hn::Add(hn::BitCast(du, value), hn::ShiftLeft<23>(hn::BitCast(du, raised))));
}

void finish_stamps_in_float(const std::int32_t* stamps, const decay& rule,
                            const output_strip& out) {
  const auto now = static_cast<std::int32_t>(rule.now);
  const double rate = -std::numbers::log2e / rule.tau;
  const auto slope = static_cast<float>(rate);
  const auto offset = static_cast<float>(rate * rule.fraction);
  const auto finish = [=](auto d, std::size_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> ds;
    const auto stamp = hn::LoadU(ds, stamps + i);
    const auto age = hn::ConvertTo(d, hn::Sub(hn::Set(ds, now), stamp));
    const auto exponent = hn::MulAdd(age, hn::Set(d, slope), hn::Set(d, offset));
    // Below this the result is subnormal, and is flushed to 0.
    const auto is_live = hn::And(hn::RebindMask(d, hn::Gt(stamp, hn::Zero(ds))),
                                 hn::Gt(exponent, hn::Set(d, -125.0F)));
    return hn::IfThenElseZero(is_live, power_of_two(d, exponent));
  };
  generate<float>(static_cast<float*>(out.data), out.size, out.bypass_cache, finish);
}

/// e^x for x in [-708, 0], within 1e-15 of the value. The terms are paired, which makes the chain
/// of dependent steps a third as long as that of `hn::Exp`.
template <class D, class V>
HWY_INLINE V exponential(D d, V x) {
  const V rounder = hn::Set(d, 0x1.8p52);
  const V raised = hn::MulAdd(x, hn::Set(d, std::numbers::log2e), rounder);
  const V twos = hn::Sub(raised, rounder);
  // ln 2 is in two parts, the first short enough that its product is exact.
  const V rest = hn::NegMulAdd(twos, hn::Set(d, 0x1.a39ef35793c76p-33),
                               hn::NegMulAdd(twos, hn::Set(d, 0x1.62e42feep-1), x));
  // A fit of e^rest on [-ln 2 / 2, ln 2 / 2].
  const auto line = [&](double constant, double slope) HWY_ATTR {
    return hn::MulAdd(rest, hn::Set(d, slope), hn::Set(d, constant));
  };
  const V square = hn::Mul(rest, rest);
  const V fourth = hn::Mul(square, square);
  const V low = hn::MulAdd(square, line(0.5000000000000001, 0.16666666666615607),
                           line(1, 1.0000000000000013));
  const V middle = hn::MulAdd(square, line(0.0013888888917213717, 0.0001984119061583585),
                              line(0.04166666666662413, 0.008333333367332009));
  const V high = hn::MulAdd(square, hn::Set(d, 2.7620088445409746e-7),
                            line(2.4801521295954376e-5, 2.763265575933203e-6));
  const V value = hn::MulAdd(fourth, hn::MulAdd(fourth, high, middle), low);
  const hn::RebindToUnsigned<D> du;
  return hn::BitCast(d,
                     hn::Add(hn::BitCast(du, value), hn::ShiftLeft<52>(hn::BitCast(du, raised))));
}

template <class Out, class Stamp>
void finish_stamps_as(const Stamp* stamps, const decay& rule, const output_strip& out) {
  const auto now = static_cast<Stamp>(rule.now);
  const double fraction = rule.fraction;
  const double tau = rule.tau;
  // Below this the result is subnormal: slow to compute, and as good as 0.
  constexpr double least_exponent = sizeof(Out) == 4 ? -87 : -708;
  // Ages in 32 bits are exact as doubles, so one limit also rules out cells that have had no event.
  constexpr bool is_narrow = sizeof(Stamp) == 4;
  const double too_old = -least_exponent * tau - fraction;
  const double limit = is_narrow ? std::min(too_old, static_cast<double>(rule.now)) : too_old;
  const auto finish = [=](auto d, std::size_t i) HWY_ATTR {
    const hn::Rebind<Stamp, decltype(d)> ds;
    const auto stamp = hn::LoadU(ds, stamps + i);
    const auto age = to_real(d, hn::Sub(hn::Set(ds, now), stamp));
    auto is_live = hn::Lt(age, hn::Set(d, limit));
    if constexpr (!is_narrow) is_live = hn::And(is_live, hn::Gt(to_real(d, stamp), hn::Zero(d)));
    const auto exponent = hn::Div(hn::Add(age, hn::Set(d, fraction)), hn::Set(d, -tau));
    return hn::IfThenElseZero(is_live, exponential(d, exponent));
  };
  generate<double>(static_cast<Out*>(out.data), out.size, out.bypass_cache, finish);
}

void finish_narrow_stamps(const std::int32_t* stamps, const decay& rule, const output_strip& out) {
  if (out.type == dtype::float32) return finish_stamps_in_float(stamps, rule, out);
  finish_stamps_as<double>(stamps, rule, out);
}

void finish_wide_stamps(const std::int64_t* stamps, const decay& rule, const output_strip& out) {
  if (out.type == dtype::float32) return finish_stamps_as<float>(stamps, rule, out);
  finish_stamps_as<double>(stamps, rule, out);
}

template <class Out>
void finish_ages_as(const std::int32_t* stamps, std::int32_t now, double fraction,
                    const output_strip& out) {
  const auto finish = [=](auto d, std::size_t i) HWY_ATTR {
    const hn::Rebind<std::int32_t, decltype(d)> ds;
    const auto whole = hn::PromoteTo(d, hn::Sub(hn::Set(ds, now), hn::LoadU(ds, stamps + i)));
    const auto age =
        hn::Min(hn::Add(whole, hn::Set(d, fraction)), hn::Set(d, greatest_tore_age_us));
    const auto ratio =
        hn::Mul(hn::Add(age, hn::Set(d, 1)), hn::Set(d, 1 / (least_tore_age_us + 1)));
    const auto is_old = hn::Gt(age, hn::Set(d, least_tore_age_us));
    return hn::Log(d, hn::IfThenElse(is_old, ratio, hn::Set(d, 1)));
  };
  generate<double>(static_cast<Out*>(out.data), out.size, out.bypass_cache, finish);
}

void finish_ages(const std::int32_t* stamps, std::int32_t now, double fraction,
                 const output_strip& out) {
  if (out.type == dtype::float32) return finish_ages_as<float>(stamps, now, fraction, out);
  finish_ages_as<double>(stamps, now, fraction, out);
}

std::size_t list_nonzero(const double* values, std::uint32_t first, std::size_t size,
                         std::int32_t* listed) {
  // A value is 0 if its upper half is: none is subnormal, or -0.
  const auto* halves = reinterpret_cast<const std::uint32_t*>(values);
  std::size_t count = 0;
  for_each_vector<std::int32_t>(first, first + size, [&](auto d, std::size_t i) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(d)> du;
    auto lower = hn::Zero(du);
    auto upper = hn::Zero(du);
    hn::LoadInterleaved2(du, halves + 2 * i, lower, upper);
    const auto keep = hn::RebindMask(d, hn::Ne(upper, hn::Zero(du)));
    hn::StoreU(compress(d, indices_from(d, i), keep), d, listed + count);
    count += hn::CountTrue(d, keep);
  });
  return count;
}

/// Some listed pixels, and what they give to the four pixels around their points.
struct alignas(64) spread_batch {
  static constexpr std::size_t capacity = 128;

  float x[capacity];
  float y[capacity];
  double values[capacity];
  std::int32_t corners[capacity];    ///< The top left pixel, or -1 if this kernel cannot spread it.
  std::int64_t shares[4][capacity];  ///< Row by row.
};

/// `spreader::spread`'s arithmetic, for vectors.
void find_shares(events::sensor_size sensor, std::size_t size, spread_batch& batch) {
  for_each_vector<double>(0, size, [&batch, sensor](auto d, std::size_t i) HWY_ATTR {
    const hn::Rebind<float, decltype(d)> df;
    const hn::Rebind<std::int32_t, decltype(d)> di;
    const hn::RebindToSigned<decltype(d)> ds;
    const auto x = hn::PromoteTo(d, hn::LoadU(df, batch.x + i));
    const auto y = hn::PromoteTo(d, hn::LoadU(df, batch.y + i));
    const auto weight = hn::Mul(hn::LoadU(d, batch.values + i), hn::Set(d, splat_unit));
    const auto is_inner = [&](auto value, std::int32_t side) HWY_ATTR {
      return hn::And(hn::Ge(value, hn::Zero(d)), hn::Lt(value, hn::Set(d, side - 1)));
    };
    const auto is_usual = hn::And(hn::And(is_inner(x, sensor.width), is_inner(y, sensor.height)),
                                  hn::Lt(hn::Abs(weight), hn::Set(d, 0x1p51)));
    const auto left = hn::Trunc(x);
    const auto top = hn::Trunc(y);
    const auto corner = hn::MulAdd(top, hn::Set(d, sensor.width), left);
    hn::StoreU(hn::DemoteTo(di, hn::IfThenElse(is_usual, corner, hn::Set(d, -1))), di,
               batch.corners + i);

    const auto one = hn::Set(d, 1);
    const auto to_left = hn::Sub(one, hn::Sub(x, left));
    const auto to_right = hn::Sub(one, hn::Sub(hn::Add(left, one), x));
    const auto to_top = hn::Sub(one, hn::Sub(y, top));
    const auto to_bottom = hn::Sub(one, hn::Sub(hn::Add(top, one), y));
    const auto store = [&](std::size_t k, auto nearness) HWY_ATTR {
      // Adding this to a whole number below 2^51 leaves that in the low bits.
      const auto raiser = hn::Set(d, 0x1.8p52);
      const auto raised = hn::Add(hn::Trunc(hn::Mul(weight, nearness)), raiser);
      hn::StoreU(hn::Sub(hn::BitCast(ds, raised), hn::BitCast(ds, raiser)), ds,
                 batch.shares[k] + i);
    };
    store(0, hn::Mul(to_left, to_top));
    store(1, hn::Mul(to_right, to_top));
    store(2, hn::Mul(to_left, to_bottom));
    store(3, hn::Mul(to_right, to_bottom));
  });
}

std::size_t spread_inner_pixels(const rectifier& rule, const double* plain, std::int32_t* listed,
                                std::size_t count, std::int64_t* sums) {
  const std::int64_t width = rule.mover.sensor.width;
  const float* const map = rule.map;
  std::size_t num_left = 0;
  spread_batch batch;
  for (std::size_t done = 0; done < count; done += spread_batch::capacity) {
    const std::int32_t* const from = listed + done;
    const std::size_t size = std::min(spread_batch::capacity, count - done);
    for (std::size_t i = 0; i < size; ++i) {
      const std::int64_t pixel = from[i];
      prefetch(map, 2 * (pixel + block_events));  // For the next list.
      batch.x[i] = map[2 * pixel];
      batch.y[i] = map[2 * pixel + 1];
      batch.values[i] = plain[pixel];
    }
    find_shares(rule.mover.sensor, size, batch);
    for (std::size_t i = 0; i < size; ++i) {
      if (batch.corners[i] < 0) [[unlikely]] {
        listed[num_left++] = from[i];
        continue;
      }
      // In this order the compiler makes no vectors, which would overlap the next pixel's and
      // stall.
      std::int64_t* const corner = sums + batch.corners[i];
      prefetch_for_write(corner, 3 * width);
      corner[0] += batch.shares[0][i];
      corner[width] += batch.shares[2][i];
      corner[1] += batch.shares[1][i];
      corner[width + 1] += batch.shares[3][i];
    }
  }
  return num_left;
}

void finish_shares(std::int64_t* sums, const output_strip& out) {
  const auto finish = [=](auto d, std::size_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> ds;
    const auto sum = hn::LoadU(ds, sums + i);
    hn::StoreU(hn::Zero(ds), ds, sums + i);
    return hn::Mul(hn::ConvertTo(d, sum), hn::Set(d, 1.0 / splat_unit));
  };
  if (out.type == dtype::float32) {
    return generate<double>(static_cast<float*>(out.data), out.size, out.bypass_cache, finish);
  }
  generate<double>(static_cast<double*>(out.data), out.size, out.bypass_cache, finish);
}

// The compiler vectorises these two for each target.

void narrow_to_float16(const float* values, std::size_t size, float16* out) {
  for (std::size_t i = 0; i < size; ++i) out[i].bits = to_float16(values[i]).bits;
}

void finish_nets(const std::int32_t* sums, const accumulate_rule& op, const output_strip& out) {
  auto* __restrict values = static_cast<std::int8_t*>(out.data);
  const std::size_t size = out.size;
  const bool wraps = op.wraps;
  const std::int32_t cutoff = op.cutoff;
  for (std::size_t i = 0; i < size; ++i) values[i] = finish_net(sums[i], wraps, cutoff);
}

}  // namespace densefold::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace densefold::detail::cpu {

HWY_EXPORT(pack_weights);
HWY_EXPORT(finish_pairs);
HWY_EXPORT(list_marked_runs);
HWY_EXPORT(finish_pair_runs);
HWY_EXPORT(finish_narrow_stamps);
HWY_EXPORT(finish_wide_stamps);
HWY_EXPORT(finish_ages);
HWY_EXPORT(list_nonzero);
HWY_EXPORT(spread_inner_pixels);
HWY_EXPORT(finish_shares);
HWY_EXPORT(narrow_to_float16);
HWY_EXPORT(finish_nets);

void pack_weights(const staged_events& events, const accumulate_rule& op, const slice& s,
                  packed_pair* weights) {
  HWY_DYNAMIC_DISPATCH(pack_weights)(events, op, s, weights);
}

void finish_pairs(packed_pair* pairs, std::int64_t span, const output_strip& out) {
  HWY_DYNAMIC_DISPATCH(finish_pairs)(pairs, static_cast<double>(span), out);
}

std::size_t list_marked_runs(const std::uint8_t* marks, std::size_t begin, std::size_t end,
                             std::int32_t* listed) {
  return HWY_DYNAMIC_DISPATCH(list_marked_runs)(marks, begin, end, listed);
}

void finish_pair_runs(packed_pair* pairs, std::span<const std::int32_t> runs, std::size_t first,
                      std::int64_t span, const output_strip& out) {
  HWY_DYNAMIC_DISPATCH(finish_pair_runs)(pairs, runs, first, static_cast<double>(span), out);
}

void finish_stamps(const std::int32_t* stamps, const decay& rule, const output_strip& out) {
  HWY_DYNAMIC_DISPATCH(finish_narrow_stamps)(stamps, rule, out);
}

void finish_stamps(const std::int64_t* stamps, const decay& rule, const output_strip& out) {
  HWY_DYNAMIC_DISPATCH(finish_wide_stamps)(stamps, rule, out);
}

void finish_ages(const std::int32_t* stamps, std::int32_t now, double fraction,
                 const output_strip& out) {
  HWY_DYNAMIC_DISPATCH(finish_ages)(stamps, now, fraction, out);
}

std::size_t list_nonzero(const double* values, std::uint32_t first, std::size_t size,
                         std::int32_t* listed) {
  return HWY_DYNAMIC_DISPATCH(list_nonzero)(values, first, size, listed);
}

std::size_t spread_inner_pixels(const rectifier& rule, const double* plain, std::int32_t* listed,
                                std::size_t count, std::int64_t* sums) {
  return HWY_DYNAMIC_DISPATCH(spread_inner_pixels)(rule, plain, listed, count, sums);
}

void finish_shares(std::int64_t* sums, const output_strip& out) {
  HWY_DYNAMIC_DISPATCH(finish_shares)(sums, out);
}

void narrow_to_float16(const float* values, std::size_t size, float16* out) {
  HWY_DYNAMIC_DISPATCH(narrow_to_float16)(values, size, out);
}

void finish_nets(const std::int32_t* sums, const accumulate_rule& op, const output_strip& out) {
  HWY_DYNAMIC_DISPATCH(finish_nets)(sums, op, out);
}

}  // namespace densefold::detail::cpu
#endif

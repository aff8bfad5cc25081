// The search for the hit, which is the same in every layout. A layout is a `Request` type with:
//
//   full_attention_hit()        the hit, if there were no windowed groups
//   misses(band, first, count)  a word whose bit i, below `count`, says whether chunk first + i
//                               lacks any key of the band; `first` is a multiple of `grain`
//   clear(hit)                  zeroes the output, or as much as `retain` would not overwrite
//   retain(hit)                 sets the bits that a hit above 0 needs

#include "cpu/fold/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fold/kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/fold/fields-inl.hpp"
#include "cpu/fold/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace densefold::detail::cpu::fold::HWY_NAMESPACE {
namespace {

/// Makes each one the first of a run of `length`.
HWY_INLINE std::uint64_t smear(std::uint64_t word, std::uint64_t length) {
  if (length >= 64) return word | -word;
  std::uint64_t done = 1;
  for (; 2 * done <= length; done *= 2) word |= word << done;
  return word | word << (length - done);
}

/// The largest length up to `end` that no miss of a windowed group among the chunks [begin, end)
/// rules out. A miss at chunk j rules out the lengths (j, j + window]. Gives `emit` each word of
/// the lengths that remain, after the chunk that it starts with.
template <class Request, class Emit>
HWY_INLINE std::uint64_t sweep(const Request& request, std::uint64_t begin, std::uint64_t end,
                               const Emit& emit) {
  std::uint64_t hit = begin;
  std::uint64_t ruled_out_through = begin;
  for (std::uint64_t first = begin; first < end && ruled_out_through < end; first += 64) {
    const std::uint64_t count = std::min<std::uint64_t>(end - first, 64);
    std::uint64_t ruled_out = low_bits(std::max(ruled_out_through, first) - first);
    for (const band& each : request.model.bands) {
      if (each.is_full()) continue;
      const std::uint64_t misses = request.misses(each, first, count) & low_bits(count);
      if (misses == 0) continue;
      ruled_out |= smear(misses, each.window);
      const std::uint64_t last_miss = first + std::bit_width(misses) - 1;
      ruled_out_through = std::max(ruled_out_through, last_miss + each.window);
    }
    const std::uint64_t servable = ~ruled_out & low_bits(count);
    if (servable != 0) hit = first + std::bit_width(servable);
    emit(first, servable);
  }
  return hit;
}

/// Sweeps back from the hit of the full-attention groups. A sweep's answer is final once it lies
/// a whole window past where the sweep began; usually the first is. Spans double, so the work is
/// linear whatever the misses.
template <class Request>
HWY_INLINE std::uint64_t find_hit(const Request& request) {
  const std::uint64_t window = request.model.longest_window;
  std::uint64_t hit = request.full_attention_hit();
  if (window == 0) return hit;
  for (std::uint64_t span = window;; span = 2 * span + 32) {
    const std::uint64_t begin = (hit - std::min(hit, span)) / Request::grain * Request::grain;
    hit = sweep(request, begin, hit, [](std::uint64_t, std::uint64_t) {});
    if (begin == 0 || hit - begin >= window) return hit;
  }
}

template <class Request>
HWY_NOINLINE std::uint64_t write_servable(const Request& request, target servable) {
  std::ranges::fill(servable, std::byte{0});
  return sweep(request, 0, request.full_attention_hit(),
               [servable](std::uint64_t first, std::uint64_t word) {
                 store_word(word, &servable[first / 8], servable.size() - first / 8);
               });
}

template <class Request>
HWY_INLINE std::uint64_t serve(const Request& request, const fold_operation& op, target output) {
  if (op.steps == fold_steps::fold) return write_servable(Request(request), output);
  const std::uint64_t hit = op.steps == fold_steps::unfold ? op.hit : find_hit(request);
  request.clear(hit);
  if (hit > 0) request.retain(hit);
  return hit;
}

/// Calls `action` with a function that makes the model's type of `Request`.
template <class Action>
HWY_INLINE auto with_layout(const fold_model& model, const Action& action) {
  if (model.layout == bitmap::layout::chunk_major) {
    return action([&](std::uint64_t num_chunks, source found, target retained) {
      return chunk_major{model, num_chunks, found, retained};
    });
  }
  if (model.layout == bitmap::layout::group_major) {
    return action([&](std::uint64_t num_chunks, source found, target retained) {
      return group_major{model, num_chunks, found, retained};
    });
  }
  return action([&](std::uint64_t num_chunks, source found, target retained) {
    const std::uint64_t row_bytes = bytes_for(num_chunks);
    return rows<packed_rows<source>, packed_rows<target>>{
        model, num_chunks, {found, row_bytes}, {retained, row_bytes}};
  });
}

}  // namespace

std::uint64_t fold_one(const fold_model& model, const fold_operation& op, buffers found,
                       buffers outputs) {
  const target output = outputs.front().as<std::byte>();
  if (op.separate_rows) {
    return serve(rows<separate_rows, separate_rows>{model, op.num_chunks, {found}, {outputs}}, op,
                 output);
  }
  const source input = found.empty() ? source() : found.front().as<const std::byte>();
  return with_layout(model, [&](const auto& make_request) {
    return serve(make_request(op.num_chunks, input, output), op, output);
  });
}

void fold_many(const fold_model& model, const batch_part& part) {
  // One long fill is much quicker than a short one for each request.
  std::ranges::fill(part.retained.subspan(part.requests.front().offset_bytes), std::byte{0});
  with_layout(model, [&](const auto& make_request) {
    std::uint64_t* hit = part.hits;
    for (const auto [num_chunks, offset] : part.requests) {
      const auto request =
          make_request(num_chunks, part.found.subspan(offset), part.retained.subspan(offset));
      *hit = num_chunks > 0 ? find_hit(request) : 0;
      if (*hit > 0) request.retain(*hit);
      ++hit;
    }
  });
}

}  // namespace densefold::detail::cpu::fold::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace densefold::detail::cpu::fold {

HWY_EXPORT(fold_one);
HWY_EXPORT(fold_many);
HWY_EXPORT(bit_width);

std::uint64_t fold_one(const fold_model& model, const fold_operation& op, buffers found,
                       buffers outputs) {
  return HWY_DYNAMIC_DISPATCH(fold_one)(model, op, found, outputs);
}

void fold_many(const fold_model& model, const batch_part& part) {
  HWY_DYNAMIC_DISPATCH(fold_many)(model, part);
}

std::uint64_t find_bit_width(const std::byte* bits, std::uint64_t num_bits) {
  return HWY_DYNAMIC_DISPATCH(bit_width)(bits, num_bits);
}

}  // namespace densefold::detail::cpu::fold
#endif

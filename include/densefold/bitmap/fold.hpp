#pragma once

// Which prefix of a request a cache can serve, and which of its keys that prefix needs.
//
// `found` has a bit for each rank of each chunk of each group, set if that key is cached. A prefix
// of L chunks needs, of a group with window w, every rank of the chunks [max(0, L - w), L), or of
// [0, L) under full attention. L is servable if all of those are found. The hit is the largest
// servable L, or 0. The retained bits are those that the hit needs.
//
// With windows {-1, 2} and the groups 11110 and 00111, only 4 is servable: the fold is 00010, and
// the retained bits are 11110 and 00110.
//
// `found` and `retained` have `num_bits(request)` bits. An output may not overlap an input; all of
// it is written, and its spare bits are zeroed. A new output lives in `memory`, by default where
// `found` does. The `_into` forms allocate nothing once warm.

#include <cstdint>
#include <optional>

#include "densefold/bitmap/bits.hpp"
#include "densefold/bitmap/shape.hpp"
#include "densefold/bitmap/view.hpp"
#include "densefold/context.hpp"

#pragma GCC visibility push(default)
namespace densefold::bitmap {

struct fold_result {
  std::uint64_t hit = 0;
  bits retained{};
};

/// The hit and the bits that it needs. Faster than the three steps below, which it combines.
fold_result fold_unfold(context& ctx, const view& found, const shape& request,
                        std::optional<memory_kind> memory = {});
/// Returns the hit.
std::uint64_t fold_unfold_into(context& ctx, const view& found, const shape& request,
                               const mutable_view& retained);

/// A bit for each chunk: bit L - 1 is set if L is servable.
bits fold(context& ctx, const view& found, const shape& request,
          std::optional<memory_kind> memory = {});
/// Returns the hit.
std::uint64_t fold_into(context& ctx, const view& found, const shape& request,
                        const mutable_view& servable);

/// The largest index of a set bit, or -1. For the result of `fold`, that is the hit less 1.
std::int64_t highest_set_bit(context& ctx, const view& source);

/// The bits that a prefix of min(hit, num_chunks) chunks needs.
bits unfold(context& ctx, std::uint64_t hit, const shape& request,
            memory_kind memory = memory_kind::host);
void unfold_into(context& ctx, std::uint64_t hit, const shape& request,
                 const mutable_view& retained);

}  // namespace densefold::bitmap
#pragma GCC visibility pop

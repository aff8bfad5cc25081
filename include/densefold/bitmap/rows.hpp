#pragma once

// The calls of fold.hpp, for rows that are separate bitmaps. The request's layout must be
// `layout::rows`. Row g R + r is rank r of group g, and has a bit for each chunk. Rows with a
// window each are groups of one rank. A new output lives by default where the first row does.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "densefold/bitmap/bits.hpp"
#include "densefold/bitmap/shape.hpp"
#include "densefold/bitmap/view.hpp"
#include "densefold/context.hpp"

#pragma GCC visibility push(default)
namespace densefold::bitmap {

struct rows_result {
  std::uint64_t hit = 0;
  std::vector<bits> retained{};
};

rows_result fold_unfold(context& ctx, std::span<const view> found, const shape& request,
                        std::optional<memory_kind> memory = {});
std::uint64_t fold_unfold_into(context& ctx, std::span<const view> found, const shape& request,
                               std::span<const mutable_view> retained);

bits fold(context& ctx, std::span<const view> found, const shape& request,
          std::optional<memory_kind> memory = {});
std::uint64_t fold_into(context& ctx, std::span<const view> found, const shape& request,
                        const mutable_view& servable);

std::vector<bits> unfold_rows(context& ctx, std::uint64_t hit, const shape& request,
                              memory_kind memory = memory_kind::host);
void unfold_into(context& ctx, std::uint64_t hit, const shape& request,
                 std::span<const mutable_view> retained);

}  // namespace densefold::bitmap
#pragma GCC visibility pop

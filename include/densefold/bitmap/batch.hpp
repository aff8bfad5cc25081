#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "densefold/bitmap/bits.hpp"
#include "densefold/bitmap/shape.hpp"
#include "densefold/bitmap/view.hpp"
#include "densefold/context.hpp"

#pragma GCC visibility push(default)
namespace densefold::detail {
struct batch_plan;
}

namespace densefold::bitmap {

/// Requests of different lengths to one model, prepared once. Their bits lie in order in one
/// bitmap, each padded to a multiple of 64. Copies are cheap, and threads may share one.
class request_batch {
 public:
  /// A request for each of `num_chunks`. The rest is as in `shape`.
  request_batch(std::span<const std::uint64_t> num_chunks, std::uint64_t num_ranks,
                std::vector<std::int64_t> windows, bitmap::layout layout = layout::chunk_major);

  std::size_t num_requests() const;
  /// The size of the batch's `found` and `retained`.
  std::uint64_t num_bits() const;

  /// The bits of request `index` within `whole`, laid out as they would be on their own.
  view request(view whole, std::size_t index) const;
  mutable_view request(mutable_view whole, std::size_t index) const;
  mutable_view request(bits& whole, std::size_t index) const {
    return request(mutable_view(whole), index);
  }

 private:
  friend struct detail::batch_plan;

  std::shared_ptr<const detail::batch_plan> plan_;
};

struct batch_result {
  std::vector<std::uint64_t> hits{};
  bits retained{};
};

/// `fold_unfold` of every request, in one call. The bitmaps must be aligned to 8 bytes, as `bits`
/// are. Padding is ignored in `found` and zeroed in `retained`.
batch_result fold_unfold(context& ctx, const view& found, const request_batch& requests,
                         std::optional<memory_kind> memory = {});
/// `hits` has an element for each request, and lives in `hits_memory`.
void fold_unfold_into(context& ctx, const view& found, const request_batch& requests,
                      const mutable_view& retained, std::span<std::uint64_t> hits,
                      memory_kind hits_memory = memory_kind::host);

}  // namespace densefold::bitmap
#pragma GCC visibility pop

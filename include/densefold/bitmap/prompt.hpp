#pragma once

// The fold of a prompt to a `model`. Its hit is the longest prefix that is a multiple of the
// alignment, lies within the cap, and is servable by every group; or 0.
//
// With blocks of 16, a full group that has 1110 and a Mamba group that has 1011, the hit of 64
// tokens is 48. Under a cap of 47 it is 16, not 32.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "densefold/bitmap/bits.hpp"
#include "densefold/bitmap/model.hpp"
#include "densefold/bitmap/view.hpp"
#include "densefold/context.hpp"

#pragma GCC visibility push(default)
namespace densefold::detail {
struct prompt_plan;
}

namespace densefold::bitmap {

struct prompt {
  std::uint64_t num_tokens = 0;
  /// The longest hit allowed. To leave the last token to be computed, give `num_tokens - 1`.
  std::uint64_t cap_tokens = UINT64_MAX;
};

/// Prompts to one model. Their bits lie in order in one bitmap, each padded to a multiple of 64.
/// Copies are cheap, and threads may share one.
class prompt_batch {
 public:
  prompt_batch(const model& served, std::span<const prompt> prompts);

  std::size_t num_requests() const;
  /// The size of the batch's `found`.
  std::uint64_t num_bits() const;

  /// The bits of prompt `index` within `whole`, laid out as they would be on their own.
  view request(view whole, std::size_t index) const;
  mutable_view request(mutable_view whole, std::size_t index) const;
  mutable_view request(bits& whole, std::size_t index) const {
    return request(mutable_view(whole), index);
  }

 private:
  friend struct detail::prompt_plan;

  std::shared_ptr<const detail::prompt_plan> plan_;
};

/// The hit, in tokens. `served.retained` gives the blocks it needs. Allocates nothing once warm.
std::uint64_t find_hit(context& ctx, const view& found, const model& served, const prompt& asked);

std::vector<std::uint64_t> find_hits(context& ctx, const view& found, const prompt_batch& prompts);
/// `hits` has an element for each prompt, and lives in `hits_memory`.
void find_hits_into(context& ctx, const view& found, const prompt_batch& prompts,
                    std::span<std::uint64_t> hits, memory_kind hits_memory = memory_kind::host);

/// Why a prompt's hit is not longer than it is.
struct explanation {
  std::uint64_t hit_tokens = 0;
  /// On the host, a bit for each aligned prefix of the prompt: bit i is set if i + 1 times the
  /// alignment is servable and within the cap.
  bits servable{};
  /// For each group, what the hit would be if all other groups had every block.
  std::vector<std::uint64_t> longest_tokens{};
  /// A group that cannot serve the next aligned length: the first with full attention, or else the
  /// first. None if it is the cap or the prompt's end that forbids that length.
  std::optional<std::size_t> limiting_group{};
};

/// Explaining a hit costs one fold for each group.
explanation explain(context& ctx, const view& found, const model& served, const prompt& asked);
std::vector<explanation> explain(context& ctx, const view& found, const prompt_batch& prompts);

}  // namespace densefold::bitmap
#pragma GCC visibility pop

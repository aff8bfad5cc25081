#include "cuda/runtime/workspace.hpp"

#include <optional>
#include <utility>

#include "base/errors.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/pager.hpp"

namespace densefold::detail::cuda {

// With the caller's allocator, or with managed memory, the total counts and not what is free.
// Nearly all that CUDA sees as taken may be that allocator's cache, or pages that it would evict.
std::uint64_t workspace::budget_for(const context_options& options, int device) {
  if (options.budget_bytes != 0) return options.budget_bytes;
  const device_capacity capacity = capacity_of(device);
  const bool counts_total = options.allocator || pager::is_in_use_on(device);
  return (counts_total ? capacity.total_bytes : capacity.free_bytes) / 2;
}

std::uint64_t workspace::spare_bytes() const {
  return less_or_zero(budget_bytes_, per_operation_.charged_bytes() + per_push_.charged_bytes());
}

bool workspace::could_hold(const arrangement& needs) {
  if (needs.charged_bytes() > budget_bytes_) reconsider_budget();
  return needs.charged_bytes() <= budget_bytes_;
}

bool workspace::could_hold_with_chunks(arrangement needs) {
  constexpr std::uint64_t least_bytes = 32 << 10;
  constexpr std::uint64_t ample_bytes = 16 << 20;
  needs.set_aside(
      std::min(std::clamp(budget_bytes_ / 8, least_bytes, ample_bytes), budget_bytes_ / 2));
  return could_hold(needs);
}

bool workspace::try_to_spill(const arrangement& least) {
  release_for_operation(arrangement());
  std::optional<storage> made = source_.try_spill(least.size_bytes());
  if (!made) return false;
  spill_ = std::move(*made);
  ++costs_.allocations;
  per_operation_ = {};
  return true;
}

void workspace::release_spill() { spill_ = {}; }

std::uint64_t workspace::room_for(lifetime which) const {
  return budget_bytes_ - (which == lifetime::per_push ? per_operation_.charged_bytes() : 0);
}

std::uint64_t workspace::share_of(lifetime which) const {
  return which == lifetime::per_operation ? budget_bytes_ / 2 : room_for(which);
}

void workspace::require_room(lifetime which, const arrangement& least,
                             std::string_view purpose) const {
  // The smallest chunk can do without the room that it would like to have set aside.
  const std::uint64_t least_bytes =
      which == lifetime::per_push ? least.size_bytes() : least.charged_bytes();
  if (least_bytes <= room_for(which)) return;
  fail<limit_error>("cuda: the budget of ", budget_bytes_, " bytes is too small for ", purpose,
                    ": at least ", budget_bytes_ - room_for(which) + least_bytes,
                    " are needed. Raise ", option("budget_bytes"), ", or use the cpu backend");
}

std::uint64_t workspace::available_bytes() const {
  return capacity_of(device_).free_bytes + per_operation_.memory.size_bytes() +
         per_push_.memory.size_bytes();
}

void workspace::reconsider_budget() {
  if (!follows_free_memory_) return;
  const std::uint64_t usable_bytes =
      pager::is_in_use_on(device_) ? capacity_of(device_).total_bytes : available_bytes();
  budget_bytes_ = std::max(budget_bytes_, usable_bytes / 2);
}

void workspace::reconsider_ceiling(block& own) const {
  if (own.ceiling_bytes == UINT64_MAX) return;
  if (available_bytes() > own.available_then_bytes + own.ceiling_bytes) {
    own.ceiling_bytes = UINT64_MAX;
  }
}

bool workspace::is_affordable(lifetime which, const arrangement& needs) {
  return needs.charged_bytes() <= share_of(which) &&
         needs.size_bytes() <= block_for(which).ceiling_bytes;
}

void workspace::release_for_operation(const arrangement& needs) {
  release_spill();
  per_operation_.counted_bytes = per_push_.counted_bytes = per_push_.aside_bytes = 0;
  // What an earlier operation left must not starve this one's pushes.
  const std::uint64_t tolerated = less_or_zero(budget_bytes_ / 4 * 3, needs.aside_bytes());
  if (per_operation_.memory.size_bytes() > std::max(needs.size_bytes(), tolerated)) {
    per_operation_.memory = {};
  }
  const std::uint64_t held = std::max(per_operation_.memory.size_bytes(), needs.size_bytes());
  if (held + needs.aside_bytes() + per_push_.memory.size_bytes() > budget_bytes_) {
    per_push_.memory = {};
  }
}

bool workspace::reserve(lifetime which, const arrangement& needs, bool can_do_with_less) {
  block& own = block_for(which);
  const std::uint64_t size_bytes = needs.size_bytes();
  if (which == lifetime::per_operation) release_for_operation(needs);
  own.aside_bytes = needs.aside_bytes();
  if (size_bytes > own.memory.size_bytes() || own.charged_bytes() > room_for(which)) {
    own.memory = {};
    std::optional<storage> made = source_.try_allocate_scratch(size_bytes);
    if (!made && which == lifetime::per_operation && per_push_.memory.size_bytes() != 0) {
      per_push_.memory = {};
      made = source_.try_allocate_scratch(size_bytes);
    }
    // Memory that is allocated apart is copied when it grows, and so needs twice its room.
    const bool leaves_room = needs.free_bytes() == 0 || pager::is_in_use_on(device_) ||
                             capacity_of(device_).free_bytes >= 2 * needs.free_bytes();
    if (!made || (can_do_with_less && !leaves_room)) {
      made.reset();
      own.ceiling_bytes = 0;
      own.available_then_bytes = available_bytes();
      return false;
    }
    own.memory = std::move(*made);
    own.ceiling_bytes = std::max(own.ceiling_bytes, size_bytes);
    ++costs_.allocations;
  }
  // An operation of many pushes reserves the same bytes many times.
  costs_.scratch_bytes += less_or_zero(size_bytes, own.counted_bytes);
  own.counted_bytes = std::max(own.counted_bytes, size_bytes);
  return true;
}

}  // namespace densefold::detail::cuda

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "cuda/runtime/allocator.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/sizes.hpp"
#include "densefold/memory.hpp"
#include "densefold/report.hpp"

namespace densefold::detail::cuda {

/// Lays arrays out one after another. Without memory to put them in, it only measures them.
class arrangement {
 public:
  static constexpr std::uint64_t alignment = 256;

  explicit arrangement(void* start = nullptr) : start_(static_cast<std::byte*>(start)) {}

  /// Uninitialised. Null for no values.
  template <class T>
  T* take(std::uint64_t count) {
    if (count == 0) return nullptr;
    const std::uint64_t offset = round_up(size_bytes_, alignment);
    size_bytes_ = offset + count * sizeof(T);
    return start_ != nullptr ? reinterpret_cast<T*>(start_ + offset) : nullptr;
  }

  /// Leaves room on the device for managed pages that will pass through it.
  void set_aside(std::uint64_t size_bytes) { aside_bytes_ += size_bytes; }

  /// Leaves room for plain memory that is allocated apart, and so has to be free.
  void keep_free(std::uint64_t size_bytes) {
    set_aside(size_bytes);
    free_bytes_ += size_bytes;
  }

  std::uint64_t size_bytes() const { return size_bytes_; }
  std::uint64_t free_bytes() const { return free_bytes_; }
  std::uint64_t aside_bytes() const { return aside_bytes_; }
  std::uint64_t charged_bytes() const { return size_bytes_ + aside_bytes_; }

 private:
  std::byte* start_;
  std::uint64_t size_bytes_ = 0;
  std::uint64_t aside_bytes_ = 0;
  std::uint64_t free_bytes_ = 0;
};

/// All the device memory that a context works in: two blocks, which together keep to the budget.
/// They are kept from call to call, so that a warm call allocates nothing.
class workspace {
 public:
  /// An operation arranges its `per_operation` block once, and first. It then arranges the
  /// `per_push` block for each push.
  enum class lifetime : std::uint8_t { per_operation, per_push };

  /// The work can be done in any number of units, such as planes or events, between two bounds.
  struct request {
    std::string_view purpose;  ///< Completes "the budget is too small for ...".
    std::uint64_t least = 1;
    std::uint64_t most = 1;
    /// Whether `least` units may go to memory outside the device, if there is no room for them.
    bool may_spill = false;
  };

  /// The budget that the options give, or else the default.
  static std::uint64_t budget_for(const context_options& options, int device);

  workspace(const context_options& options, int device, allocator& source, call_costs& costs)
      : device_(device),
        source_(source),
        budget_bytes_(budget_for(options, device)),
        follows_free_memory_(options.budget_bytes == 0 && !options.allocator),
        costs_(costs) {}

  std::uint64_t budget_bytes() const { return budget_bytes_; }
  /// What the current operation leaves of the budget.
  std::uint64_t spare_bytes() const;

  /// Whether the whole budget has room for this.
  bool could_hold(const arrangement& needs);
  /// Whether it would then still have room for chunks of a useful size.
  bool could_hold_with_chunks(arrangement needs);

  /// The default budget grows when others have given memory back, or when managed memory comes into
  /// use.
  void reconsider_budget();
  /// Gives back what was spilled. No work may be using it.
  void release_spill();

  /// Returns as many units as the budget and the device allow, or throws `limit_error`.
  /// `arrange(arrangement&, units)` is called several times, and the last is the one that counts.
  template <class Arrange>
  std::uint64_t fit(lifetime which, const request& wanted, const Arrange& arrange) {
    const auto measure = [&](std::uint64_t units) {
      arrangement measured;
      arrange(measured, units);
      return measured;
    };
    if (measure(wanted.most).charged_bytes() > share_of(which)) reconsider_budget();
    const auto place = [&](storage& memory, std::uint64_t units) {
      arrangement made(memory.data());
      arrange(made, units);
      return units;
    };
    const arrangement least = measure(wanted.least);
    if (wanted.may_spill && !could_hold_with_chunks(least) && try_to_spill(least)) {
      return place(spill_, wanted.least);
    }
    require_room(which, least, wanted.purpose);
    reconsider_ceiling(block_for(which));
    std::uint64_t units = wanted.least;
    for (std::uint64_t probe = wanted.most, too_many = probe + 1; units + 1 < too_many;
         probe = units + (too_many - units) / 2) {
      (is_affordable(which, measure(probe)) ? units : too_many) = probe;
    }
    while (!reserve(which, measure(units), units > wanted.least)) {
      if (units == wanted.least) {
        if (wanted.may_spill && try_to_spill(least)) return place(spill_, units);
        throw_out_of_memory(least.size_bytes(), memory_kind::device);
      }
      units = std::max(wanted.least, units / 2);
    }
    return place(block_for(which).memory, units);
  }

 private:
  struct block {
    storage memory;
    std::uint64_t aside_bytes = 0;
    std::uint64_t counted_bytes = 0;  ///< Already counted in this operation's costs.
    /// The most to ask for, since the device last ran out of memory. Until more is free, only work
    /// that cannot do with less goes above it.
    std::uint64_t ceiling_bytes = UINT64_MAX;
    std::uint64_t available_then_bytes = 0;

    std::uint64_t charged_bytes() const { return memory.size_bytes() + aside_bytes; }
  };

  block& block_for(lifetime which) {
    return which == lifetime::per_operation ? per_operation_ : per_push_;
  }
  std::uint64_t room_for(lifetime which) const;
  /// How much of `room_for` the block may take, when the work could be done with less.
  std::uint64_t share_of(lifetime which) const;
  void require_room(lifetime which, const arrangement& least, std::string_view purpose) const;
  std::uint64_t available_bytes() const;
  void reconsider_ceiling(block& own) const;
  bool is_affordable(lifetime which, const arrangement& needs);
  /// Returns false if the device is out of memory, or nearly so while the work can do with less.
  bool reserve(lifetime which, const arrangement& needs, bool can_do_with_less);
  void release_for_operation(const arrangement& needs);
  bool try_to_spill(const arrangement& least);

  int device_;
  allocator& source_;
  std::uint64_t budget_bytes_;
  bool follows_free_memory_;
  call_costs& costs_;
  block per_operation_;
  block per_push_;
  storage spill_;  ///< In place of the `per_operation` block.
};

}  // namespace densefold::detail::cuda

#pragma once

// The table of an index: which workers hold each block.

#include <cstddef>
#include <cstdint>
#include <span>

#include "dispatch/operations/fleet.hpp"

namespace densefold::detail {

/// Zeroed pages straight from the system, so that what is freed leaves the process at once.
class mapped_pages {
 public:
  mapped_pages() = default;
  mapped_pages(const mapped_pages&) = delete;
  mapped_pages& operator=(const mapped_pages&) = delete;
  ~mapped_pages() { try_to_resize(0); }

  void* data() const { return data_; }
  std::uint64_t size_bytes() const { return size_bytes_; }

  /// Keeps the contents, which may move. Returns false, with no change, if memory has run out.
  bool try_to_resize(std::uint64_t size_bytes) noexcept;
  void swap(mapped_pages& other) noexcept;

 private:
  void* data_ = nullptr;
  std::uint64_t size_bytes_ = 0;
};

/// A hash table with linear probing, beside an array of masks that has no gaps. Only `reserve` can
/// fail, so a change is made whole or not at all.
class block_table {
 public:
  /// How many blocks and masks there are, or must be room for.
  struct counts {
    std::uint64_t blocks = 0;
    std::uint64_t masks = 0;
  };

  /// A block's name in the table. Within a group, no two hashes have the same. Between groups that
  /// is as unlikely as for two random hashes.
  static std::uint64_t key_of(std::size_t group, std::uint64_t hash);

  explicit block_table(std::uint64_t mask_words) : mask_words_(mask_words) {}

  std::uint64_t size_bytes() const {
    return slots_.size_bytes() + masks_.size_bytes() + mask_keys_.size_bytes();
  }
  std::span<const std::uint64_t> masks() const { return {mask_at(0), used_.masks * mask_words_}; }

  /// The most that the table could hold after `insert` of each block. Adds to `num_held` those that
  /// the worker has already.
  counts after_inserting(std::uint64_t worker, std::size_t group,
                         std::span<const std::uint64_t> hashes, std::uint64_t& num_held) const;
  /// Returns false, with no change, if `size_bytes` would pass `limit_bytes`.
  bool reserve(const counts& wanted, std::uint64_t limit_bytes);
  /// Frees memory, if most of it is unused.
  void shrink() noexcept;

  /// Each returns whether it changed anything. `insert` needs a `reserve` first.
  bool insert(std::uint64_t worker, std::uint64_t key) noexcept;
  bool erase(std::uint64_t worker, std::uint64_t key) noexcept;
  void erase_all(std::uint64_t worker) noexcept;

  /// Finds the holders of a group's blocks, whose hashes are `stride` apart. With `stops_at_gap` it
  /// ends before the first block that has none. Returns how many it wrote.
  std::uint64_t look_up(std::size_t group, const std::uint64_t* hashes, std::uint64_t stride,
                        bool stops_at_gap, std::span<holders> found) const;

 private:
  struct slot {
    std::uint64_t key = 0;
    holders held_by;  ///< Empty if the slot is free.
  };

  slot* slots() const { return static_cast<slot*>(slots_.data()); }
  std::uint64_t num_slots() const { return slots_.size_bytes() / sizeof(slot); }
  std::uint64_t home_of(std::uint64_t key) const;
  /// The block's slot, or the free one where it would go. There must be slots.
  slot& find(std::uint64_t key) const;
  bool holds(const slot& block, std::uint64_t worker) const {
    return block.held_by.has(worker, mask_at(0), mask_words_);
  }
  bool erase_from(slot& block, std::uint64_t worker) noexcept;
  void free_slot(slot& block) noexcept;
  bool try_to_rehash(std::uint64_t size_bytes) noexcept;

  std::uint64_t* mask_at(std::uint64_t number) const {
    return static_cast<std::uint64_t*>(masks_.data()) + number * mask_words_;
  }
  std::uint64_t* mask_keys() const { return static_cast<std::uint64_t*>(mask_keys_.data()); }
  std::uint64_t bytes_for_masks(std::uint64_t count) const;
  bool try_to_make_room_for_masks(std::uint64_t count) noexcept;
  void replace_list_by_mask(slot& block) noexcept;
  void replace_mask_if_sparse(slot& block) noexcept;

  std::uint64_t mask_words_;
  counts used_;
  std::uint64_t room_for_masks_ = 0;
  mapped_pages slots_;  ///< A power of two of them, and at most half in use.
  mapped_pages masks_;
  mapped_pages mask_keys_;  ///< Each mask's block, whose slot must be told when the mask moves.
};

}  // namespace densefold::detail

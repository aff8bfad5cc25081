#pragma once

// For one group of an index: which workers hold each block.

#include <cstdint>
#include <span>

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

/// A hash table with linear probing. Most blocks are on few workers, so a slot lists up to three
/// itself. A block on more has a mask, with a bit for every worker, in an array with no gaps.
/// Only `reserve` can fail, so a change is made whole or not at all.
class block_table {
 public:
  /// How many blocks and masks there are, or must be room for.
  struct counts {
    std::uint64_t blocks = 0;
    std::uint64_t masks = 0;
  };

  explicit block_table(std::uint64_t mask_words) : mask_words_(mask_words) {}

  std::uint64_t size_bytes() const { return slots_.size_bytes() + masks_.size_bytes(); }

  /// The most that the table could hold after `insert` of each hash. Adds to `num_held` the hashes
  /// that the worker has already.
  counts after_inserting(std::uint32_t worker, std::span<const std::uint64_t> hashes,
                         std::uint64_t& num_held) const;
  /// Returns false, with no change, if the table would have to grow by more than `spare_bytes`.
  bool reserve(const counts& wanted, std::uint64_t spare_bytes);
  /// Frees memory, if most of it is unused.
  void shrink() noexcept;

  /// Each returns whether it changed anything. `insert` needs a `reserve` first.
  bool insert(std::uint32_t worker, std::uint64_t hash) noexcept;
  bool erase(std::uint32_t worker, std::uint64_t hash) noexcept;
  void erase_all(std::uint32_t worker) noexcept;

  /// Writes the masks of `count` blocks, whose hashes are `stride` apart. With `stops_at_gap` it
  /// ends before the first block that no worker has. Returns how many it wrote.
  std::uint64_t gather(const std::uint64_t* hashes, std::uint64_t stride, std::uint64_t count,
                       bool stops_at_gap, std::uint64_t* out) const;

 private:
  struct slot {
    std::uint64_t hash;
    /// 0 if the slot is free. With the top bit set, the rest is the number of a mask. Otherwise it
    /// is up to three fields of 21 bits, from the lowest, each a worker's number plus 1.
    std::uint64_t holders;
  };

  slot* slots() const { return static_cast<slot*>(slots_.data()); }
  std::uint64_t num_slots() const { return slots_.size_bytes() / sizeof(slot); }
  std::uint64_t home_of(std::uint64_t hash) const;
  /// The block's slot, or the free one where it would go. There must be slots.
  slot& find(std::uint64_t hash) const;
  bool holds(const slot& block, std::uint32_t worker) const;
  bool erase_from(slot& block, std::uint32_t worker) noexcept;
  void free_slot(slot& block) noexcept;
  bool try_to_rehash(std::uint64_t size_bytes) noexcept;

  /// Each mask is followed by its block's hash, by which its slot is found when it moves.
  std::uint64_t mask_bytes() const { return 8 * (mask_words_ + 1); }
  std::uint64_t* mask_of(std::uint64_t holders) const;
  void replace_mask_if_sparse(slot& block) noexcept;

  std::uint64_t mask_words_;
  counts used_;
  mapped_pages slots_;  ///< A power of two of them, and at most half in use.
  mapped_pages masks_;
};

}  // namespace densefold::detail

#include "bitmap/block_table.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <utility>

#include "base/bit_words.hpp"
#include "base/host_memory.hpp"

namespace densefold::detail {
namespace {

constexpr std::uint64_t table_page_bytes = 4096;

constexpr std::uint64_t is_mask_flag = std::uint64_t{1} << 63;
constexpr unsigned holder_bits = 21;
constexpr std::uint64_t holder_field = low_bits(holder_bits);

bool has_mask(std::uint64_t holders) { return (holders & is_mask_flag) != 0; }
bool is_full_list(std::uint64_t holders) {
  return !has_mask(holders) && holders >> 2 * holder_bits != 0;
}

/// The lowest bit of the worker's field in a list, or -1.
int place_in_list(std::uint64_t holders, std::uint32_t worker) {
  for (int shift = 0; holders != 0; holders >>= holder_bits, shift += holder_bits) {
    if ((holders & holder_field) == worker + 1) return shift;
  }
  return -1;
}

std::uint64_t bit_of_worker(std::uint64_t worker) { return std::uint64_t{1} << worker % 64; }

void write_list_as_mask(std::uint64_t holders, std::uint64_t* mask, std::uint64_t mask_words) {
  std::fill_n(mask, mask_words, 0);
  for (; holders != 0; holders >>= holder_bits) {
    const std::uint64_t worker = (holders & holder_field) - 1;
    mask[worker / 64] |= bit_of_worker(worker);
  }
}

}  // namespace

bool mapped_pages::try_to_resize(std::uint64_t size_bytes) noexcept {
  if (size_bytes == size_bytes_) return true;
  void* moved = nullptr;
  if (size_bytes == 0) {
    munmap(data_, size_bytes_);
  } else if (size_bytes_ == 0) {
    moved = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  } else {
    moved = mremap(data_, size_bytes_, size_bytes, MREMAP_MAYMOVE);
  }
  if (moved == MAP_FAILED) return false;
  if (size_bytes >= huge_page_bytes) madvise(moved, size_bytes, MADV_HUGEPAGE);
  data_ = moved;
  size_bytes_ = size_bytes;
  return true;
}

void mapped_pages::swap(mapped_pages& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_bytes_, other.size_bytes_);
}

// A caller's hashes may be mere serial numbers, so their bits are mixed first.
std::uint64_t block_table::home_of(std::uint64_t hash) const {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  hash = (hash ^ hash >> 32) * golden_ratio;
  hash = (hash ^ hash >> 32) * golden_ratio;
  return hash >> (std::countl_zero(num_slots()) + 1);
}

block_table::slot& block_table::find(std::uint64_t hash) const {
  std::uint64_t place = home_of(hash);
  while (slots()[place].holders != 0 && slots()[place].hash != hash) {
    place = (place + 1) & (num_slots() - 1);
  }
  return slots()[place];
}

std::uint64_t* block_table::mask_of(std::uint64_t holders) const {
  return static_cast<std::uint64_t*>(masks_.data()) + (holders & ~is_mask_flag) * (mask_words_ + 1);
}

bool block_table::holds(const slot& block, std::uint32_t worker) const {
  if (!has_mask(block.holders)) return place_in_list(block.holders, worker) >= 0;
  return (mask_of(block.holders)[worker / 64] & bit_of_worker(worker)) != 0;
}

block_table::counts block_table::after_inserting(std::uint32_t worker,
                                                 std::span<const std::uint64_t> hashes,
                                                 std::uint64_t& num_held) const {
  if (num_slots() == 0) return {hashes.size(), 0};
  counts after = used_;
  for (const std::uint64_t hash : hashes) {
    const slot& block = find(hash);
    if (block.holders == 0) {
      ++after.blocks;
    } else if (holds(block, worker)) {
      ++num_held;
    } else if (is_full_list(block.holders)) {
      ++after.masks;
    }
  }
  return after;
}

bool block_table::reserve(const counts& wanted, std::uint64_t spare_bytes) {
  const std::uint64_t limit = size_bytes() + spare_bytes;
  std::uint64_t for_slots = slots_.size_bytes();
  if (2 * wanted.blocks > num_slots()) {
    for_slots = std::max(std::bit_ceil(2 * wanted.blocks) * sizeof(slot), table_page_bytes);
  }
  const std::uint64_t old_for_masks = masks_.size_bytes();
  std::uint64_t for_masks =
      std::max(round_up(wanted.masks * mask_bytes(), table_page_bytes), old_for_masks);
  if (for_slots + for_masks > limit) return false;

  // Masks grow by a quarter at a time, where the limit allows.
  const std::uint64_t ample = round_up(for_masks + for_masks / 4, table_page_bytes);
  if (for_masks > old_for_masks && for_slots + ample <= limit) for_masks = ample;
  if (!masks_.try_to_resize(for_masks) || !try_to_rehash(for_slots)) {
    masks_.try_to_resize(old_for_masks);
    fail_to_allocate(for_slots + for_masks, memory_kind::host, ENOMEM);
  }
  return true;
}

// Each part shrinks only when it is far from having to grow again.
void block_table::shrink() noexcept {
  if (used_.blocks == 0) {
    slots_.try_to_resize(0);
  } else if (6 * used_.blocks <= num_slots()) {
    try_to_rehash(std::max(std::bit_ceil(3 * used_.blocks) * sizeof(slot), table_page_bytes));
  }
  const std::uint64_t needed = used_.masks * mask_bytes();
  if (2 * needed <= masks_.size_bytes()) {
    masks_.try_to_resize(round_up(needed + needed / 4, table_page_bytes));
  }
}

bool block_table::try_to_rehash(std::uint64_t size_bytes) noexcept {
  if (size_bytes == slots_.size_bytes()) return true;
  const std::span before(slots(), num_slots());
  mapped_pages other;
  if (!other.try_to_resize(size_bytes)) return false;
  slots_.swap(other);
  for (const slot& block : before) {
    if (block.holders != 0) find(block.hash) = block;
  }
  return true;
}

bool block_table::insert(std::uint32_t worker, std::uint64_t hash) noexcept {
  slot& block = find(hash);
  if (holds(block, worker)) return false;
  if (block.holders == 0) {
    block.hash = hash;
    ++used_.blocks;
  } else if (is_full_list(block.holders)) {
    const std::uint64_t list = std::exchange(block.holders, is_mask_flag | used_.masks++);
    write_list_as_mask(list, mask_of(block.holders), mask_words_);
    mask_of(block.holders)[mask_words_] = hash;
  }
  if (has_mask(block.holders)) {
    mask_of(block.holders)[worker / 64] |= bit_of_worker(worker);
  } else {
    block.holders = block.holders << holder_bits | (worker + 1);
  }
  return true;
}

bool block_table::erase(std::uint32_t worker, std::uint64_t hash) noexcept {
  return num_slots() != 0 && erase_from(find(hash), worker);
}

void block_table::erase_all(std::uint32_t worker) noexcept {
  for (slot& block : std::span(slots(), num_slots())) {
    // Freeing a slot can move a later block into it.
    while (erase_from(block, worker)) continue;
  }
}

bool block_table::erase_from(slot& block, std::uint32_t worker) noexcept {
  if (!holds(block, worker)) return false;
  if (has_mask(block.holders)) {
    mask_of(block.holders)[worker / 64] &= ~bit_of_worker(worker);
    replace_mask_if_sparse(block);
    return true;
  }
  const std::uint64_t below = low_bits(place_in_list(block.holders, worker));
  block.holders = (block.holders & below) | (block.holders >> holder_bits & ~below);
  if (block.holders == 0) free_slot(block);
  return true;
}

/// If the block's workers fit in a list again, the last mask moves into the place of its own.
void block_table::replace_mask_if_sparse(slot& block) noexcept {
  std::uint64_t* const mask = mask_of(block.holders);
  std::uint64_t list = 0;
  for (std::uint64_t i = 0; i < mask_words_; ++i) {
    for (std::uint64_t word = mask[i]; word != 0; word &= word - 1) {
      if (is_full_list(list)) return;
      list = list << holder_bits | (64 * i + std::countr_zero(word) + 1);
    }
  }
  const std::uint64_t* const last = mask_of(--used_.masks);
  if (last != mask) {
    std::copy_n(last, mask_words_ + 1, mask);
    find(mask[mask_words_]).holders = block.holders;
  }
  block.holders = list;
}

/// Moves later blocks back, so that no free slot lies between a block and its home.
void block_table::free_slot(slot& block) noexcept {
  const std::uint64_t wrap = num_slots() - 1;
  std::uint64_t gap = &block - slots();
  for (std::uint64_t next = (gap + 1) & wrap; slots()[next].holders != 0;
       next = (next + 1) & wrap) {
    if (((next - home_of(slots()[next].hash)) & wrap) < ((next - gap) & wrap)) continue;
    slots()[gap] = std::exchange(slots()[next], {});
    gap = next;
  }
  --used_.blocks;
}

// Blocks are taken in batches, each in three passes, so that their cache misses overlap.
std::uint64_t block_table::gather(const std::uint64_t* hashes, std::uint64_t stride,
                                  std::uint64_t count, bool stops_at_gap,
                                  std::uint64_t* out) const {
  const std::uint64_t words = mask_words_;
  if (num_slots() == 0) {
    if (stops_at_gap) return 0;
    std::fill_n(out, count * words, 0);
    return count;
  }
  std::array<std::uint64_t, 32> found;
  for (std::uint64_t first = 0; first < count; first += found.size()) {
    const std::uint64_t size = std::min<std::uint64_t>(found.size(), count - first);
    const auto hash_at = [&](std::uint64_t i) { return hashes[(first + i) * stride]; };
    for (std::uint64_t i = 0; i < size; ++i) __builtin_prefetch(slots() + home_of(hash_at(i)));
    for (std::uint64_t i = 0; i < size; ++i) {
      found[i] = find(hash_at(i)).holders;
      if (has_mask(found[i])) __builtin_prefetch(mask_of(found[i]));
    }
    for (std::uint64_t i = 0; i < size; ++i, out += words) {
      if (found[i] == 0 && stops_at_gap) return first + i;
      if (has_mask(found[i])) {
        std::copy_n(mask_of(found[i]), words, out);
      } else {
        write_list_as_mask(found[i], out, words);
      }
    }
  }
  return count;
}

}  // namespace densefold::detail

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

std::uint64_t in_whole_pages(std::uint64_t size_bytes) {
  return round_up(size_bytes, table_page_bytes);
}

std::uint64_t bit_of_worker(std::uint64_t worker) { return std::uint64_t{1} << worker % 64; }

/// The result's high bits depend on every bit of `word`, and no two words give the same.
std::uint64_t scrambled(std::uint64_t word) {
  constexpr std::uint64_t odd = 0xD6E8FEB86659FD93;
  word = (word ^ word >> 32) * odd;
  return (word ^ word >> 32) * odd;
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

// A caller's hashes may be mere serial numbers, so they are scrambled before the group is added.
std::uint64_t block_table::key_of(std::size_t group, std::uint64_t hash) {
  return scrambled(hash) + group * 0x9E3779B97F4A7C15;
}

std::uint64_t block_table::home_of(std::uint64_t key) const {
  return key >> (std::countl_zero(num_slots()) + 1);
}

block_table::slot& block_table::find(std::uint64_t key) const {
  std::uint64_t place = home_of(key);
  while (slots()[place].key != key && !slots()[place].held_by.is_empty()) {
    place = (place + 1) & (num_slots() - 1);
  }
  return slots()[place];
}

block_table::counts block_table::after_inserting(std::uint64_t worker, std::size_t group,
                                                 std::span<const std::uint64_t> hashes,
                                                 std::uint64_t& num_held) const {
  if (num_slots() == 0) return {hashes.size(), 0};
  counts after = used_;
  for (const std::uint64_t hash : hashes) {
    const slot& block = find(key_of(group, hash));
    if (block.held_by.is_empty()) {
      ++after.blocks;
    } else if (holds(block, worker)) {
      ++num_held;
    } else if (!block.held_by.is_mask() && block.held_by.is_full()) {
      ++after.masks;
    }
  }
  return after;
}

std::uint64_t block_table::bytes_for_masks(std::uint64_t count) const {
  return in_whole_pages(8 * count * mask_words_) + in_whole_pages(8 * count);
}

bool block_table::try_to_make_room_for_masks(std::uint64_t count) noexcept {
  const bool has_room = masks_.try_to_resize(in_whole_pages(8 * count * mask_words_)) &&
                        mask_keys_.try_to_resize(in_whole_pages(8 * count));
  room_for_masks_ = std::min(masks_.size_bytes() / mask_words_, mask_keys_.size_bytes()) / 8;
  return has_room;
}

bool block_table::reserve(const counts& wanted, std::uint64_t limit_bytes) {
  std::uint64_t for_slots = slots_.size_bytes();
  if (2 * wanted.blocks > num_slots()) {
    for_slots = in_whole_pages(std::bit_ceil(2 * wanted.blocks) * sizeof(slot));
  }
  const auto fits = [&](std::uint64_t num_masks) {
    return for_slots + bytes_for_masks(num_masks) <= limit_bytes;
  };
  const std::uint64_t old_room = room_for_masks_;
  if (!fits(std::max(wanted.masks, old_room))) return false;

  // Masks grow by a quarter at a time, where the limit allows.
  const std::uint64_t ample = wanted.masks + wanted.masks / 4;
  const std::uint64_t room = wanted.masks <= old_room ? old_room
                             : fits(ample)            ? ample
                                                      : wanted.masks;
  if (!try_to_make_room_for_masks(room) || !try_to_rehash(for_slots)) {
    try_to_make_room_for_masks(old_room);
    fail_to_allocate(for_slots + bytes_for_masks(room), memory_kind::host, ENOMEM);
  }
  return true;
}

// Each part shrinks only when it is far from having to grow again.
void block_table::shrink() noexcept {
  if (used_.blocks == 0) {
    slots_.try_to_resize(0);
  } else if (6 * used_.blocks <= num_slots()) {
    try_to_rehash(in_whole_pages(std::bit_ceil(3 * used_.blocks) * sizeof(slot)));
  }
  if (2 * used_.masks <= room_for_masks_) try_to_make_room_for_masks(used_.masks + used_.masks / 4);
}

bool block_table::try_to_rehash(std::uint64_t size_bytes) noexcept {
  if (size_bytes == slots_.size_bytes()) return true;
  const std::span before(slots(), num_slots());
  mapped_pages other;
  if (!other.try_to_resize(size_bytes)) return false;
  slots_.swap(other);
  for (const slot& block : before) {
    if (!block.held_by.is_empty()) find(block.key) = block;
  }
  return true;
}

bool block_table::insert(std::uint64_t worker, std::uint64_t key) noexcept {
  slot& block = find(key);
  if (holds(block, worker)) return false;
  if (block.held_by.is_empty()) {
    block.key = key;
    ++used_.blocks;
  } else if (!block.held_by.is_mask() && block.held_by.is_full()) {
    replace_list_by_mask(block);
  }
  if (block.held_by.is_mask()) {
    mask_at(block.held_by.mask_number())[worker / 64] |= bit_of_worker(worker);
  } else {
    block.held_by = block.held_by.with(worker);
  }
  return true;
}

bool block_table::erase(std::uint64_t worker, std::uint64_t key) noexcept {
  return num_slots() != 0 && erase_from(find(key), worker);
}

void block_table::erase_all(std::uint64_t worker) noexcept {
  for (slot& block : std::span(slots(), num_slots())) {
    // Freeing a slot can move a later block into it.
    while (erase_from(block, worker)) continue;
  }
}

bool block_table::erase_from(slot& block, std::uint64_t worker) noexcept {
  if (!holds(block, worker)) return false;
  if (block.held_by.is_mask()) {
    mask_at(block.held_by.mask_number())[worker / 64] &= ~bit_of_worker(worker);
    replace_mask_if_sparse(block);
    return true;
  }
  for (holders each = std::exchange(block.held_by, {}); !each.is_empty(); each = each.rest()) {
    if (each.first() != worker) block.held_by = block.held_by.with(each.first());
  }
  if (block.held_by.is_empty()) free_slot(block);
  return true;
}

void block_table::replace_list_by_mask(slot& block) noexcept {
  const std::uint64_t number = used_.masks++;
  mask_keys()[number] = block.key;
  std::fill_n(mask_at(number), mask_words_, 0);
  for (holders each = block.held_by; !each.is_empty(); each = each.rest()) {
    mask_at(number)[each.first() / 64] |= bit_of_worker(each.first());
  }
  block.held_by = holders::in_mask(number);
}

/// If the block's workers fit in a list again, the last mask moves into the place of its own.
void block_table::replace_mask_if_sparse(slot& block) noexcept {
  const std::uint64_t number = block.held_by.mask_number();
  holders list;
  for (std::uint64_t i = 0; i < mask_words_; ++i) {
    for (std::uint64_t word = mask_at(number)[i]; word != 0; word &= word - 1) {
      if (list.is_full()) return;
      list = list.with(64 * i + std::countr_zero(word));
    }
  }
  if (const std::uint64_t last = --used_.masks; last != number) {
    std::copy_n(mask_at(last), mask_words_, mask_at(number));
    mask_keys()[number] = mask_keys()[last];
    find(mask_keys()[number]).held_by = block.held_by;
  }
  block.held_by = list;
}

/// Moves later blocks back, so that no free slot lies between a block and its home.
void block_table::free_slot(slot& block) noexcept {
  const std::uint64_t wrap = num_slots() - 1;
  std::uint64_t gap = &block - slots();
  for (std::uint64_t next = (gap + 1) & wrap; !slots()[next].held_by.is_empty();
       next = (next + 1) & wrap) {
    if (((next - home_of(slots()[next].key)) & wrap) < ((next - gap) & wrap)) continue;
    slots()[gap] = std::exchange(slots()[next], {});
    gap = next;
  }
  --used_.blocks;
}

// Each slot is fetched some blocks before it is read, so that the cache misses overlap.
std::uint64_t block_table::look_up(std::size_t group, const std::uint64_t* hashes,
                                   std::uint64_t stride, bool stops_at_gap,
                                   std::span<holders> found) const {
  if (num_slots() == 0) {
    if (stops_at_gap) return 0;
    std::ranges::fill(found, holders{});
    return found.size();
  }
  std::array<std::uint64_t, 32> keys{};
  const auto fetch = [&](std::uint64_t i) {
    if (i >= found.size()) return;
    keys[i % keys.size()] = key_of(group, hashes[i * stride]);
    __builtin_prefetch(slots() + home_of(keys[i % keys.size()]));
  };
  for (std::uint64_t i = 0; i < keys.size(); ++i) fetch(i);
  for (std::uint64_t i = 0; i < found.size(); ++i) {
    found[i] = find(keys[i % keys.size()]).held_by;
    if (stops_at_gap && found[i].is_empty()) return i;
    fetch(i + keys.size());
  }
  return found.size();
}

}  // namespace densefold::detail

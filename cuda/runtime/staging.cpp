#include "cuda/runtime/staging.hpp"

#include <algorithm>

#include "cuda/runtime/memory.hpp"

namespace densefold::detail::cuda {

staged_bytes::staged_bytes(gpu& device, buffers parts, std::uint64_t element_bytes)
    : device_(device), parts_(parts), element_bytes_(element_bytes) {
  for (const buffer& part : parts) {
    size_ += divide_up(part.size_bytes, element_bytes);
    is_ragged_ |= part.size_bytes % element_bytes != 0;
    is_paged_ |= device.pages().is_paged(part);
  }
  is_in_place_ = parts.size() == 1 && is_resident(parts[0].memory) && !is_ragged_ &&
                 reinterpret_cast<std::uintptr_t>(parts[0].data) % element_bytes == 0;
}

template <class Visitor>
void staged_bytes::for_each_piece(std::uint64_t first, std::uint64_t count,
                                  const Visitor& visit) const {
  const std::uint64_t begin = first * element_bytes_;
  const std::uint64_t end = begin + std::min(count, size_ - first) * element_bytes_;
  std::uint64_t start = 0;
  for (const buffer& part : parts_) {
    const std::uint64_t from = std::max(begin, start);
    const std::uint64_t to = std::min(end, start + part.size_bytes);
    if (from < to) visit(part.subrange(from - start, to - from), from - begin, part);
    start += round_up(part.size_bytes, element_bytes_);
  }
}

void staged_bytes::arrange(arrangement& memory, std::uint64_t most) {
  const std::uint64_t count = std::min(most, size_);
  if (!is_in_place_) {
    room_ = take_room(memory, count);
  } else if (is_paged_) {
    memory.set_aside(count * element_bytes_);
  }
}

std::byte* staged_bytes::take_room(arrangement& memory, std::uint64_t count) const {
  if (is_paged_) memory.set_aside(count * element_bytes_);
  return memory.take<std::byte>(count * element_bytes_);
}

const std::byte* staged_bytes::read(std::uint64_t first, std::uint64_t count) const {
  if (is_in_place_) {
    for_each_piece(first, count, [&](const buffer& piece, std::uint64_t, const buffer&) {
      device_.pages().fetch(piece, device_.work());
    });
    return parts_[0].data + first * element_bytes_;
  }
  // Kernels ignore the padding, but compute-sanitizer would report that they read uninitialised
  // memory.
  if (is_ragged_) device_.work().zero(room_, std::min(count, size_ - first) * element_bytes_);
  load(first, count, room_);
  return room_;
}

void staged_bytes::load(std::uint64_t first, std::uint64_t count, void* to) const {
  for_each_piece(first, count, [&](const buffer& piece, std::uint64_t offset, const buffer&) {
    std::byte* const target = static_cast<std::byte*>(to) + offset;
    if (!is_resident(piece.memory)) return device_.upload(target, piece.data, piece.size_bytes);
    device_.pages().fetch(piece, device_.work());
    device_.work().copy(target, piece.data, piece.size_bytes);
  });
}

std::byte* staged_bytes::prepare(std::uint64_t first, std::uint64_t count) {
  first_prepared_ = first;
  num_prepared_ = count;
  for_each_piece(first, count, [&](const buffer& piece, std::uint64_t, const buffer&) {
    device_.pages().fetch(piece, device_.work());
  });
  return is_in_place_ ? parts_[0].data + first * element_bytes_ : room_;
}

void staged_bytes::store() const {
  const auto store_piece = [&](const buffer& piece, std::uint64_t offset, const buffer& part) {
    if (!is_resident(piece.memory)) {
      return device_.download(piece.data, room_ + offset, piece.size_bytes);
    }
    if (!is_in_place_) device_.work().copy(piece.data, room_ + offset, piece.size_bytes);
    if (device_.pages().passes(piece)) device_.pages().send_back(piece, part, device_.work());
  };
  for_each_piece(first_prepared_, num_prepared_, store_piece);
}

}  // namespace densefold::detail::cuda

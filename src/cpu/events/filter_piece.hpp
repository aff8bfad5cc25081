#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/events/staged.hpp"
#include "dispatch/operations/filter.hpp"

namespace densefold::detail::cpu {

/// What is kept of some consecutive events.
struct kept_piece {
  static constexpr std::uint64_t capacity = 8 * block_events;

  /// If records are copied whole, `t` has their indices, and `p` nothing.
  std::int64_t t[capacity];
  std::int16_t p[capacity];
  std::uint16_t x[capacity];
  std::uint16_t y[capacity];
  std::size_t size;
  std::uint64_t outside_sensor;
};

/// Every step of a filter but company, from the input to a piece, and from there to the output.
class piece_filter {
 public:
  /// `is_liked` has the verdicts on company, from `op.first` on, or is null.
  piece_filter(const filter_operation& op, buffers arguments, const input& in,
               const bool* is_liked);

  void read(std::uint64_t begin, std::uint64_t end, kept_piece& kept) const;
  /// From the output's place `first` on.
  void write(kept_piece& kept, std::uint64_t first) const;

 private:
  void append_block(std::uint64_t first, std::size_t size, kept_piece& kept) const;
  void copy_records(const std::int64_t* indices, std::size_t size, std::uint64_t first) const;

  filter_operation op_;
  pixel_mover mover_;
  event_reader events_;
  event_writer out_;
  const bool* is_liked_;
  /// Set if both are small, packed records of one layout, which are quicker to copy whole and then
  /// amend than to take apart.
  const std::byte* records_ = nullptr;
  std::byte* out_records_ = nullptr;
};

}  // namespace densefold::detail::cpu

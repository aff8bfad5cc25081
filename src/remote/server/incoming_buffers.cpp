#include "remote/server/incoming_buffers.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>

namespace densefold::detail::remote {
namespace {

/// A file that could shrink, or run out of huge pages, would kill the server with SIGBUS.
std::uint64_t sealed_size_of(const file_descriptor& file) {
  const int seals = fcntl(file.number(), F_GET_SEALS);
  struct statfs system{};
  struct stat info{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstatfs(file.number(), &system) != 0 ||
      system.f_type != TMPFS_MAGIC || fstat(file.number(), &info) != 0 || info.st_size == 0) {
    fail<protocol_error>("a region is empty, or is not a memfd that is sealed against shrinking");
  }
  return info.st_size;
}

}  // namespace

void mapped_regions::apply(region_changes changes, std::span<const file_descriptor> files) {
  if (files.size() != static_cast<std::size_t>(std::popcount(changes.attached))) {
    fail<protocol_error>("a frame attaches ", std::popcount(changes.attached),
                         " regions, but came with ", files.size(), " descriptors");
  }
  const std::uint64_t dropped = held_ & (~changes.kept | changes.attached);
  for (std::uint64_t set = dropped; set != 0; set &= set - 1) {
    mapped_bytes_ -= std::exchange(mappings_[std::countr_zero(set)], nullptr)->size_bytes();
  }
  held_ &= ~dropped;
  std::uint64_t set = changes.attached;
  for (const file_descriptor& file : files) {
    const std::uint64_t size_bytes = sealed_size_of(file);
    require_room(size_bytes);
    mappings_[std::countr_zero(set)] = std::make_shared<shared_mapping>(file, size_bytes);
    mapped_bytes_ += size_bytes;
    held_ |= set & -set;
    set &= set - 1;
  }
}

const std::shared_ptr<const shared_mapping>& mapped_regions::holding(
    const buffer_location& location) const {
  if (location.region > max_regions || !mappings_[location.region - 1]) {
    fail<protocol_error>("a buffer is in region ", +location.region, ", which is not attached");
  }
  const auto& mapping = mappings_[location.region - 1];
  const std::uint64_t size_bytes = mapping->size_bytes();
  if (location.offset > size_bytes || location.size_bytes > size_bytes - location.offset) {
    fail<protocol_error>("a buffer of ", location.size_bytes, " bytes at ", location.offset,
                         " is not inside its region of ", size_bytes);
  }
  return mapping;
}

void mapped_regions::require_room(std::uint64_t size_bytes) const {
  if (size_bytes <= max_bytes_ - mapped_bytes_) return;
  fail<limit_error>("the call needs more than the server's limit of ", max_bytes_,
                    " bytes for a client; give it less at a time, or raise its ",
                    option("max_client_bytes"));
}

buffers incoming_buffers::read(payload_reader& request, const mapped_regions& regions,
                               call_costs& costs) {
  list_.clear();
  private_.clear();
  inline_outputs_.clear();
  in_use_.clear();
  std::uint64_t inline_bytes = 0;
  std::uint64_t private_bytes = 0;
  for (auto left = request.take<std::uint64_t>(); left > 0; --left) {
    const auto location = request.take<buffer_location>();
    if (location.is_output && role_ == role::input) fail<protocol_error>("a push has an output");
    const bool is_inline = location.region == buffer_location::in_frame;
    buffer& next =
        list_.emplace_back(nullptr, location.size_bytes, memory_kind::host, location.is_output);
    if (!is_inline) {
      const auto& mapping = regions.holding(location);
      if (std::ranges::find(in_use_, mapping) == in_use_.end()) in_use_.push_back(mapping);
      next.data = mapping->data() + location.offset;
    } else if (location.size_bytes > max_inline_bytes - inline_bytes) {
      fail<protocol_error>("a list has more than ", max_inline_bytes, " bytes in the frame");
    } else {
      inline_bytes += round_up(location.size_bytes, word_bytes);
      if (!location.is_output) {
        next = to_read(request.take_bytes(next.size_bytes).data(), next.size_bytes);
      }
    }
    if (next.size_bytes == 0) next.data = nullptr;
    const bool is_copied = is_inline || (role_ == role::arguments && !location.is_output);
    if (!is_copied || next.size_bytes == 0) continue;
    private_.push_back(list_.size() - 1);
    if (location.is_output) inline_outputs_.push_back(list_.size() - 1);
    private_bytes += round_up(next.size_bytes, word_bytes);
    regions.require_room(private_bytes);
  }
  make_private(private_bytes, costs);
  return list_;
}

void incoming_buffers::make_private(std::uint64_t size_bytes, call_costs& costs) {
  auto* room = private_bytes_.reserve<std::byte>(size_bytes, costs);
  for (const std::size_t i : private_) {
    buffer& each = list_[i];
    // A backend may leave part of an output unwritten, which must not show what was there.
    each.is_output ? std::fill_n(room, each.size_bytes, std::byte{})
                   : std::copy_n(each.data, each.size_bytes, room);
    each.data = room;
    room += round_up(each.size_bytes, word_bytes);
  }
}

void incoming_buffers::write_inline_outputs(frame_writer& reply) const {
  for (const std::size_t i : inline_outputs_) reply.put_bytes(list_[i].as<const std::byte>());
}

}  // namespace densefold::detail::remote

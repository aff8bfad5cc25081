#include "remote/client/outgoing_buffers.hpp"

#include <algorithm>
#include <cstring>

#include "base/bit_words.hpp"
#include "base/host_memory.hpp"

namespace densefold::detail::remote {
namespace {

constexpr std::uint64_t region_bit(unsigned index) { return std::uint64_t{1} << index; }

template <class Visit>
void for_each_region(std::uint64_t set, const Visit& visit) {
  for (; set != 0; set &= set - 1) visit(std::countr_zero(set));
}

void copy_and_count(std::byte* to, const std::byte* from, std::uint64_t size_bytes,
                    copy_tally& tally) {
  std::memcpy(to, from, size_bytes);
  ++tally.copies;
  tally.bytes += size_bytes;
}

}  // namespace

void attached_regions::start_request() {
  // After a request has failed, it is not known what the server holds.
  if (!std::exchange(is_confirmed_, false)) held_ = 0;
  used_ = new_ = 0;
  for_each_region(held_, [&](unsigned i) {
    if (regions_[i].block.expired()) held_ &= ~region_bit(i);
  });
}

std::uint8_t attached_regions::region_for(const std::shared_ptr<const shared_block>& block) {
  unsigned index = max_regions;
  for_each_region(held_, [&](unsigned i) {
    if (regions_[i].file == block->file.number() && !regions_[i].block.expired()) index = i;
  });
  if (index == max_regions) {
    index = std::countr_one(held_ != all_ones ? held_ : used_);
    regions_[index] = {block, block->mapping.size_bytes(), block->file.number()};
    held_ |= region_bit(index);
    new_ |= region_bit(index);
  }
  used_ |= region_bit(index);
  return index + 1;
}

region_changes attached_regions::changes() {
  std::uint64_t held_bytes = 0;
  for_each_region(held_, [&](unsigned i) { held_bytes += regions_[i].size_bytes; });
  // The other half is left for the server's own working memory.
  if (held_bytes > max_bytes_ / 2) held_ = used_;
  descriptors_.clear();
  for_each_region(new_, [&](unsigned i) { descriptors_.push_back(regions_[i].file); });
  return {held_ & ~new_, new_};
}

void outgoing_buffers::prepare(buffers list, outputs output_route, attached_regions& regions,
                               call_costs& costs) {
  // Copying this much is faster than looking up whether it is in shared memory.
  constexpr std::uint64_t tiny_bytes = 256;
  list_ = list;
  routes_.clear();
  std::uint64_t inline_bytes = 0;
  std::uint64_t staged_bytes = 0;
  for (const buffer& each : list) {
    route& way = routes_.emplace_back(
        route{{each.is_output, buffer_location::in_frame, 0, each.size_bytes}});
    const std::uint64_t padded_bytes = round_up(each.size_bytes, word_bytes);
    const bool fits_frame =
        inline_bytes + padded_bytes <= max_inline_bytes &&
        (!each.is_output || output_route == outputs::in_reply || each.size_bytes == 0);
    const bool is_tiny = fits_frame && each.size_bytes <= tiny_bytes;
    if (const auto block = is_tiny || !regions.has_room()
                               ? nullptr
                               : find_shared_block(each.data, each.size_bytes)) {
      way.location.region = regions.region_for(block);
      way.location.offset = each.data - block->mapping.data();
    } else if (fits_frame) {
      inline_bytes += padded_bytes;
    } else {
      way.is_staged = true;
      way.location.offset = staged_bytes;
      staged_bytes += round_up(each.size_bytes, cache_line_bytes);
    }
  }
  if (staged_bytes > 0) stage(staged_bytes, output_route, regions, costs);
}

void outgoing_buffers::stage(std::uint64_t size_bytes, outputs output_route,
                             attached_regions& regions, call_costs& costs) {
  if (size_bytes > regions.max_bytes()) {
    fail<limit_error>("the call has ", size_bytes, " bytes of buffers, past the server's limit of ",
                      regions.max_bytes(), "; give it less at a time, or raise its ",
                      option("max_client_bytes"));
  }
  if (!area_ || area_->mapping.size_bytes() < size_bytes) {
    // With room to spare, since sizes vary. Pages cost nothing until they are used.
    const std::uint64_t spare_bytes = std::min(size_bytes, regions.max_bytes() / 64);
    area_ = std::make_shared<shared_block>(size_bytes + spare_bytes);
    ++costs.allocations;
  }
  costs.scratch_bytes += size_bytes;
  const std::uint8_t region = regions.region_for(area_);
  for (std::size_t i = 0; i < list_.size(); ++i) {
    if (!routes_[i].is_staged) continue;
    routes_[i].location.region = region;
    if (list_[i].is_output && output_route != outputs::staged_both_ways) continue;
    copy_and_count(staged(routes_[i]), list_[i].data, list_[i].size_bytes, costs.to_device);
  }
}

void outgoing_buffers::write(frame_writer& request) const {
  request(list_.size());
  for (std::size_t i = 0; i < list_.size(); ++i) {
    request(routes_[i].location);
    if (routes_[i].location.region != buffer_location::in_frame || list_[i].is_output) continue;
    request.put_bytes(list_[i].as<const std::byte>());
  }
}

void outgoing_buffers::take_inline_outputs(payload_reader& reply) const {
  for (std::size_t i = 0; i < list_.size(); ++i) {
    if (routes_[i].location.region != buffer_location::in_frame || !list_[i].is_output) continue;
    std::ranges::copy(reply.take_bytes(list_[i].size_bytes), list_[i].data);
  }
}

void outgoing_buffers::take_staged_outputs(call_costs& costs) const {
  for (std::size_t i = 0; i < list_.size(); ++i) take_staged_part(costs, i, 0, list_[i].size_bytes);
}

void outgoing_buffers::take_staged_part(call_costs& costs, std::size_t index, std::uint64_t offset,
                                        std::uint64_t size_bytes) const {
  if (!routes_[index].is_staged || !list_[index].is_output) return;
  copy_and_count(list_[index].data + offset, staged(routes_[index]) + offset, size_bytes,
                 costs.to_host);
}

}  // namespace densefold::detail::remote

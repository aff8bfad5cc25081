#pragma once

// The client's half of moving buffers: each goes by reference if it is in shared memory, in the
// frame if it is small, and otherwise through a shared staging area.

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "base/shared_memory.hpp"
#include "dispatch/buffer.hpp"
#include "remote/protocol/frame.hpp"

namespace densefold::detail::remote {

/// Which of our shared blocks the server has mapped. Each has a numbered slot there, its *region*.
class attached_regions {
 public:
  /// The server maps no more than `max_bytes` at once.
  explicit attached_regions(std::uint64_t max_bytes) : max_bytes_(max_bytes) {}

  void start_request();
  /// Whether another block may be attached, leaving two regions for a request's two staging areas.
  bool has_room() const { return std::popcount(used_) + 2 < static_cast<int>(max_regions); }
  std::uint8_t region_for(const std::shared_ptr<const shared_block>& block);
  /// The changes that begin the request. Afterwards `descriptors` has the files to send with it.
  region_changes changes();
  std::span<const int> descriptors() const { return descriptors_; }

  /// Records that the server has applied the changes.
  void confirm() { is_confirmed_ = true; }
  std::uint64_t max_bytes() const { return max_bytes_; }

 private:
  struct region {
    std::weak_ptr<const shared_block> block;
    std::uint64_t size_bytes = 0;
    int file = -1;
  };

  std::uint64_t max_bytes_;
  std::array<region, max_regions> regions_;
  // Sets of regions, as in `region_changes`.
  std::uint64_t held_ = 0;
  std::uint64_t used_ = 0;  ///< By this request.
  std::uint64_t new_ = 0;
  bool is_confirmed_ = true;
  std::vector<int> descriptors_;
};

/// One list: an operation's arguments, or the parts of a push.
class outgoing_buffers {
 public:
  /// How outputs that are not in shared memory travel.
  enum class outputs : std::uint8_t {
    in_reply,  ///< If they are small, and else staged.
    staged,
    staged_both_ways,  ///< Also copied in, if the operation leaves some bytes unwritten.
  };

  /// Chooses how each buffer travels, and stages those that need it. `list` must stay valid until
  /// its outputs are back.
  void prepare(buffers list, outputs output_route, attached_regions& regions, call_costs& costs);
  void write(frame_writer& request) const;

  void take_inline_outputs(payload_reader& reply) const;
  void take_staged_outputs(call_costs& costs) const;
  /// Copies back a part of one buffer, if that is a staged output.
  void take_staged_part(call_costs& costs, std::size_t index, std::uint64_t offset,
                        std::uint64_t size_bytes) const;
  buffers list() const { return list_; }

 private:
  struct route {
    buffer_location location;
    bool is_staged = false;
  };

  void stage(std::uint64_t size_bytes, outputs output_route, attached_regions& regions,
             call_costs& costs);
  std::byte* staged(const route& each) const {
    return area_->mapping.data() + each.location.offset;
  }

  buffers list_;
  std::vector<route> routes_;
  std::shared_ptr<const shared_block> area_;  ///< Only grows, so that its pages stay warm.
};

}  // namespace densefold::detail::remote

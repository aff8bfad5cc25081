#pragma once

// The server's half of moving buffers. Every location that a client names is checked here.

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "base/host_memory.hpp"
#include "base/shared_memory.hpp"
#include "dispatch/buffer.hpp"
#include "remote/protocol/frame.hpp"

namespace densefold::detail::remote {

/// One client's shared files.
class mapped_regions {
 public:
  explicit mapped_regions(std::uint64_t max_bytes) : max_bytes_(max_bytes) {}

  void apply(region_changes changes, std::span<const file_descriptor> files);

  /// The mapping that holds all of `location`. Throws `protocol_error` if there is none.
  const std::shared_ptr<const shared_mapping>& holding(const buffer_location& location) const;

  /// Throws `limit_error` unless this many bytes, plus its regions, are within the client's limit.
  void require_room(std::uint64_t size_bytes) const;

 private:
  std::uint64_t max_bytes_;
  std::uint64_t mapped_bytes_ = 0;
  std::uint64_t held_ = 0;  ///< As in `region_changes`.
  std::array<std::shared_ptr<const shared_mapping>, max_regions> mappings_;
};

/// One list of buffers. Their bytes stay valid until the next list is read, even if their regions
/// are dropped.
class incoming_buffers {
 public:
  enum class role : std::uint8_t {
    /// Read-only arguments are copied, so that the client cannot change them after they are
    /// checked.
    arguments,
    input,
  };

  explicit incoming_buffers(role own) : role_(own) {}

  buffers read(payload_reader& request, const mapped_regions& regions, call_costs& costs);
  bool has_inline_outputs() const { return !inline_outputs_.empty(); }
  void write_inline_outputs(frame_writer& reply) const;

 private:
  void make_private(std::uint64_t size_bytes, call_costs& costs);

  role role_;
  std::vector<buffer> list_;
  // Indices into the list.
  std::vector<std::size_t> private_;
  std::vector<std::size_t> inline_outputs_;
  std::vector<std::shared_ptr<const shared_mapping>> in_use_;
  host_scratch private_bytes_;
};

}  // namespace densefold::detail::remote

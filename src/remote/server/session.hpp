#pragma once

#include <optional>
#include <span>
#include <vector>

#include "densefold/server.hpp"
#include "dispatch/dispatcher.hpp"
#include "remote/protocol/channel.hpp"
#include "remote/server/checks.hpp"
#include "remote/server/incoming_buffers.hpp"

namespace densefold::detail::remote {

/// Whose settings a session's context takes.
enum class ownership : std::uint8_t {
  shared,  ///< The server's settings, which a client can only lower.
  client,  ///< The client's settings, as in a runner, which has one client.
};

/// What the server keeps for one client: a context of its own, its regions, and its operation.
class session {
 public:
  /// `options` must outlive it, and must name a backend.
  session(const server_options& options, ownership owner);

  /// Returns the reply, which is valid until the next. If it throws, the operation is abandoned.
  std::span<const std::byte> answer(const frame& request, std::span<const file_descriptor> files);

 private:
  void handshake(payload_reader& request);
  /// These read the rest of a request, after its `region_changes`, and write the reply.
  /// @{
  void run(dispatcher& backend, payload_reader& request);
  void begin(dispatcher& backend, payload_reader& request);
  void push(dispatcher& backend, payload_reader& request);
  void pull(dispatcher& backend, payload_reader& request);
  /// @}
  const input& read_input(payload_reader& request, call_costs& costs);
  /// Throws unless a stream is under way.
  stream_order& begun();

  const server_options& options_;
  ownership owner_;
  frame_writer reply_;
  mapped_regions regions_;

  // What the backend borrows.
  operation op_;
  incoming_buffers arguments_{incoming_buffers::role::arguments};
  incoming_buffers parts_{incoming_buffers::role::input};
  std::vector<sample> samples_;
  input input_;

  std::optional<stream_order> order_;  ///< While a stream is under way.
  std::optional<dispatcher> backend_;
};

/// Answers one client until it leaves, or breaks the protocol. Returns false if the backend failed.
bool serve_requests(channel& client, const server_options& options, ownership owner);

}  // namespace densefold::detail::remote

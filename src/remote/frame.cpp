#include "remote/frame.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <string>

#include "base/errors.hpp"

namespace densefold::detail::remote {
namespace {

/// What has not arrived keeps its default, which is valid.
frame_header header_in(std::span<const std::byte> received) {
  frame_header header;
  std::ranges::copy(received.first(std::min(received.size(), sizeof header)),
                    reinterpret_cast<std::byte*>(&header));
  return header;
}

}  // namespace

std::size_t frame_size(std::span<const std::byte> received) {
  const frame_header header = header_in(received);
  if (header.magic != frame_magic) fail<protocol_error>("a frame does not start with DFLD");
  if (header.version != protocol_version) {
    fail<protocol_error>("a frame has protocol version ", header.version, "; expected ",
                         protocol_version);
  }
  if (header.verb > verb::finish) {
    fail<protocol_error>("a frame has the unknown verb ", static_cast<unsigned>(header.verb));
  }
  if (header.status > status::backend_error) {
    fail<protocol_error>("a frame has the unknown status ", static_cast<unsigned>(header.status));
  }
  if (received.size() < sizeof header) return sizeof header;
  if (header.payload_bytes > max_payload_bytes) {
    fail<protocol_error>("a frame has a payload of ", header.payload_bytes,
                         " bytes, past the limit of ", max_payload_bytes);
  }
  return sizeof header + header.payload_bytes;
}

frame frame_in(std::span<const std::byte> whole) {
  return {header_in(whole), whole.subspan(sizeof(frame_header))};
}

status status_of(const std::exception& thrown) {
  if (dynamic_cast<const argument_error*>(&thrown) != nullptr) return status::argument_error;
  if (dynamic_cast<const data_error*>(&thrown) != nullptr) return status::data_error;
  if (dynamic_cast<const limit_error*>(&thrown) != nullptr) return status::limit_error;
  if (dynamic_cast<const std::bad_alloc*>(&thrown) != nullptr) return status::limit_error;
  return status::backend_error;
}

void throw_reply(const frame& reply) {
  const std::string message(reinterpret_cast<const char*>(reply.payload.data()),
                            reply.payload.size());
  switch (reply.header.status) {
    case status::argument_error: throw argument_error(message);
    case status::data_error: throw data_error(message);
    case status::limit_error: throw limit_error(message);
    default: throw backend_error(message);
  }
}

}  // namespace densefold::detail::remote

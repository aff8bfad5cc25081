#include "remote/protocol/frame.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <string>

#include "base/errors.hpp"

namespace densefold::detail::remote {
namespace {

/// The header, as far as it has arrived. Missing fields keep their defaults, which are valid.
frame_header header_in(std::span<const std::byte> received) {
  frame_header header;
  std::ranges::copy(received.first(std::min(received.size(), sizeof header)),
                    reinterpret_cast<std::byte*>(&header));
  return header;
}

/// The mentions that follow an error's text of `text_size` bytes. If any is malformed there are
/// none, since the text alone is still of use.
std::vector<message::mention> read_mentions(std::span<const std::byte> words,
                                            std::size_t text_size) try {
  std::vector<message::mention> all;
  for (payload_reader rest(words); !rest.is_at_end();) {
    const std::size_t earliest = all.empty() ? 0 : all.back().end;
    message::mention& next = all.emplace_back();
    next.role = static_cast<message::role>(rest.take<std::uint8_t>());
    rest(next.begin, next.end);
    next.name = rest.take_text();
    if (next.role > message::role::hint || next.begin < earliest || next.begin > next.end ||
        next.end > text_size) {
      return {};
    }
  }
  return all;
} catch (const protocol_error&) {
  return {};
}

}  // namespace

std::size_t frame_size(std::span<const std::byte> received) {
  const frame_header header = header_in(received);
  if (header.magic != frame_magic) fail<protocol_error>("a frame does not start with DFLD");
  if (header.version != protocol_version) {
    fail<protocol_error>("a frame has protocol version ", header.version, "; expected ",
                         protocol_version, ". Run one release of densefold on both sides");
  }
  if (header.verb > verb::pull) {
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

std::span<const std::byte> frame_writer::failure(frame_header request,
                                                 const std::exception& thrown) {
  const message cause = message_of(thrown);
  const std::string_view text = thrown.what();
  std::ranges::copy(std::as_bytes(std::span(text)), start().extend(text.size()).begin());
  // A client that knows nothing of mentions shows the text only as far as the first NUL.
  if (!cause.mentions.empty()) {
    std::ranges::fill(extend(word_bytes - text.size() % word_bytes), std::byte{});
  }
  for (const message::mention& each : cause.mentions) {
    if (each.end > text.size()) break;  // The message itself has a NUL, at which `what` ends.
    (*this)(each.role, each.begin, each.end);
    put_text(each.name);
  }
  request.status = status_of(thrown);
  return finish(request);
}

void throw_reply(const frame& reply) {
  const std::span payload = reply.payload;
  const std::size_t size = std::ranges::find(payload, std::byte{}) - payload.begin();
  message cause(std::string(reinterpret_cast<const char*>(payload.data()), size));
  cause.mentions = read_mentions(
      payload.subspan(std::min(round_up(size + 1, word_bytes), payload.size())), size);
  switch (reply.header.status) {
    case status::argument_error: throw argument_error(std::move(cause));
    case status::data_error: throw data_error(std::move(cause));
    case status::limit_error: throw limit_error(std::move(cause));
    default: throw backend_error(std::move(cause));
  }
}

}  // namespace densefold::detail::remote

#pragma once

// What travels on a connection. docs/protocol.md is the specification.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>

#include "densefold/error.hpp"

namespace densefold::detail::remote {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::uint32_t frame_magic = 0x444C4644;  // "DFLD"
inline constexpr std::uint16_t protocol_version = 1;
inline constexpr std::uint32_t max_payload_bytes = 4 << 20;
/// Of the buffers in one list that travel in frames.
inline constexpr std::uint64_t max_inline_bytes = 8 << 10;
/// The shared files that a server holds for one client.
inline constexpr unsigned max_regions = 64;

/// After `hello`, these are the calls of `backend`.
enum class verb : std::uint16_t { hello, run, begin, push, step, finish };

/// Any status but `ok` names a type of exception, and the payload is its message.
enum class status : std::uint32_t {
  ok,
  argument_error,
  data_error,
  limit_error,
  backend_error,  ///< Ends the connection.
};

struct frame_header {
  std::uint32_t magic = frame_magic;
  std::uint16_t version = protocol_version;
  remote::verb verb = verb::hello;
  std::uint64_t request_id = 0;
  remote::status status = status::ok;
  std::uint32_t payload_bytes = 0;
};
static_assert(sizeof(frame_header) == 24);

struct frame {
  frame_header header;
  std::span<const std::byte> payload;
};

/// The other side broke the protocol.
struct protocol_error : backend_error {
  using backend_error::backend_error;
};

/// The size of the frame that starts with `received`, or that of a header if one is not yet whole.
/// Throws `protocol_error` as soon as these bytes cannot start a frame.
std::size_t frame_size(std::span<const std::byte> received);

/// Splits exactly one whole frame into its header and its payload.
frame frame_in(std::span<const std::byte> whole);

status status_of(const std::exception& thrown);

/// Throws the exception that a reply holds, whose status must not be `ok`.
[[noreturn]] void throw_reply(const frame& reply);

}  // namespace densefold::detail::remote

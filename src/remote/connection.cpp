#include "remote/connection.hpp"

#include <sys/socket.h>

#include <chrono>

#include "base/cancellation.hpp"
#include "dispatch/backends.hpp"
#include "remote/runners.hpp"
#include "remote/unix_socket.hpp"

namespace densefold::detail::remote {
namespace {

/// Long enough to start CUDA on a busy machine.
constexpr timeout hello_reply_timeout = std::chrono::seconds(60);
constexpr timeout reply_stall_timeout = std::chrono::seconds(60);
constexpr std::uint64_t max_name_bytes = 64;

}  // namespace

connection::connection(std::string name, const context_options& options)
    : name_(std::move(name)), channel_(open_socket(), reply_stall_timeout) {
  try {
    handshake(options);
  } catch (const protocol_error& wrong) {
    abandon(wrong.message());
  } catch (const argument_error& refusal) {
    if (!runner_) throw;
    abandon(
        compose("the runner refused what its manifest or the context asks: ", refusal.message()));
  }
}

connection::~connection() {
  // Forked children may hold the socket open.
  if (getpid() == owner_) shutdown(channel_.socket().number(), SHUT_RDWR);
}

descriptor connection::open_socket() {
  if (name_.starts_with(server_prefix)) return connect_to(name_.substr(server_prefix.size()));
  return runner_.emplace(choose_runner(name_.substr(runner_prefix.size()))).take_socket();
}

void connection::handshake(const context_options& options) {
  start_request()(
      hello_request{options.threads, options.chunk_events, options.budget_bytes, options.memory});
  send(verb::hello);  // A server that refuses us may have said why, and gone.
  payload_reader reply = receive(hello_reply_timeout);
  reply(max_client_bytes_);
  served_backend_ = reply.take_text().substr(0, max_name_bytes);
  reply.expect_end();
}

bool connection::send(verb kind, std::span<const int> descriptors) {
  asked_ = {.verb = kind, .request_id = asked_.request_id + 1};
  is_broken_ = !channel_.send(request_.finish(asked_), descriptors);
  return !is_broken_;
}

payload_reader connection::receive(timeout limit) {
  while (limit == no_timeout && cancel_scope::current() != nullptr &&
         !channel_.wait_readable(timeout{50})) {
    if (!is_cancelled()) continue;
    is_broken_ = true;
    ::shutdown(channel_.socket().number(), SHUT_RDWR);  // So that the other side stops too.
    throw_if_cancelled();
  }
  const std::optional<frame> reply = channel_.receive(limit);
  if (!reply) {
    abandon(runner_ ? "the runner " + runner_->how_it_ended() : "the server has gone");
  }
  const frame_header& header = reply->header;
  if (header.status != status::ok) {
    is_broken_ |= header.status == status::backend_error;
    throw_reply(*reply);
  }
  if (header.request_id != asked_.request_id || header.verb != asked_.verb) {
    fail<protocol_error>("a reply is to another request");
  }
  return payload_reader(reply->payload);
}

void connection::abandon(const message& why) {
  is_broken_ = true;
  fail<backend_error>(name_, ": ", why);
}

}  // namespace densefold::detail::remote

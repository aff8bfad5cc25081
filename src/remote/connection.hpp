#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "densefold/context.hpp"
#include "remote/channel.hpp"
#include "remote/payload.hpp"
#include "remote/runner_process.hpp"

namespace densefold::detail::remote {

/// A client's end: requests and their replies, with a server or with a runner of its own.
class connection {
 public:
  /// Connects to "unix:PATH", or starts "runner:NAME", and says hello.
  connection(std::string name, const context_options& options);
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  ~connection();

  const std::string& served_backend() const { return served_backend_; }
  std::uint64_t max_client_bytes() const { return max_client_bytes_; }

  /// False once the other side has failed or gone, and in a forked child.
  bool is_usable() const { return !is_broken_ && getpid() == owner_; }

  frame_writer& start_request() { return request_.start(); }
  /// False if the other side had gone, and so did not take the request.
  bool send(verb kind, std::span<const int> descriptors = {});
  /// The reply, valid until the next. Throws the error that it holds, or else `backend_error`.
  payload_reader receive(timeout limit = no_timeout);

  /// Throws `backend_error`, and makes the connection unusable.
  [[noreturn]] void abandon(const message& why);

 private:
  descriptor open_socket();
  void handshake(const context_options& options);

  std::string name_;
  pid_t owner_ = getpid();
  std::optional<runner_process> runner_;
  channel channel_;
  frame_writer request_;
  frame_header asked_;
  bool is_broken_ = false;
  std::string served_backend_;
  std::uint64_t max_client_bytes_ = 0;
};

}  // namespace densefold::detail::remote

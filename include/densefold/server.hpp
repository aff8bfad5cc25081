#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "densefold/context.hpp"

#pragma GCC visibility push(default)
namespace densefold {

struct server_options {
  /// A name as for `context::open`, but not of a backend that is itself in another process.
  std::string backend{};
  /// For the context that each client is given. A client may ask for less, but not for more.
  context_options context{};
  /// Each context and each stream is a client. A client past this limit gets a `limit_error`.
  unsigned max_clients = 256;
  /// A call whose buffers and cells together are larger than this gets a `limit_error`.
  std::uint64_t max_client_bytes = std::uint64_t{16} << 30;
};

/// Lets other processes of this user open a backend as "unix:PATH". Link to `densefold::remote`.
class server {
 public:
  /// Tries the backend, and starts to listen. Replaces a socket that a dead server has left. Throws
  /// `io_error` if the path is a live server's, or is not a socket.
  explicit server(const std::string& socket_path, const server_options& options = {});
  server(const server&) = delete;
  server& operator=(const server&) = delete;
  ~server();

  /// Serves until `stop`, then removes the socket and answers the requests that it has. Throws
  /// `backend_error` if the backend has failed for good, as a GPU does after a sticky error.
  void run();

  /// May be called from any thread, or from a signal handler.
  void stop() noexcept;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

/// What a runner does: serves the one client at the other end of a connected socket, with that
/// client's settings, until it leaves. Takes over the descriptor.
void serve_connection(int socket, const std::string& backend);

}  // namespace densefold
#pragma GCC visibility pop

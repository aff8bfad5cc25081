#include "densefold/server.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <list>
#include <thread>

#include "dispatch/backends.hpp"
#include "remote/server/listener.hpp"
#include "remote/server/session.hpp"

namespace densefold {
namespace detail::remote {
namespace {

constexpr timeout client_stall_timeout = std::chrono::seconds(2);

std::string served_backend(std::string_view name) {
  const std::string_view chosen = name_or_default(name);
  if (backend_name(chosen).kind == backend_kind::remote) {
    fail<argument_error>("cannot serve ", chosen, ", which is itself in another process; name ",
                         "a backend such as cpu or cuda");
  }
  return std::string(chosen);
}

/// Runs a trivial operation, and throws if it fails. Returns the backend's chosen GPU, if any.
std::optional<int> try_backend(const server_options& options) {
  const std::byte bits{1};
  const std::array parts{to_read(&bits, 1)};
  dispatcher tried(options.backend, options.context);
  tried.run(highest_bit_operation{1}, {}, {parts});
  return tried.options().cuda_device;
}

/// Each client has its own thread, so that one that is slow or stalled delays no other.
struct served_client {
  explicit served_client(file_descriptor socket) : link(std::move(socket), client_stall_timeout) {}

  channel link;
  bool is_backend_healthy = true;
  std::atomic<bool> has_left = false;
  std::jthread thread;
};

}  // namespace
}  // namespace detail::remote

using namespace detail;

struct server::state {
  server_options options;
  file_descriptor wake_up{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<bool> is_stopping = false;
  std::optional<remote::listener> listening{};
  std::list<remote::served_client> clients{};

  void wake() const noexcept { eventfd_write(wake_up.number(), 1); }

  /// Waits for `wake` or a connection. Returns whether a connection is pending at `socket`, which
  /// may be -1 for none.
  bool wait(int socket, remote::timeout limit) const {
    std::array<pollfd, 2> watched{{{wake_up.number(), POLLIN, 0}, {socket, POLLIN, 0}}};
    poll(watched.data(), watched.size(), static_cast<int>(limit.count()));
    eventfd_t count = 0;
    eventfd_read(wake_up.number(), &count);
    return watched[1].revents != 0;
  }

  void reap_clients() {
    bool is_suspect = false;
    clients.remove_if([&](const remote::served_client& each) {
      const bool has_left = each.has_left;
      is_suspect |= has_left && !each.is_backend_healthy;
      return has_left;
    });
    if (!is_suspect) return;
    try {
      remote::try_backend(options);
    } catch (const backend_error& failed) {
      fail<backend_error>("the backend has failed, and the server must be started again: ",
                          failed.message());
    } catch (const limit_error&) {  // NOLINT(bugprone-empty-catch): a full GPU is not a broken one
    }
  }

  /// A client that has just left may not have been reaped yet.
  void wait_for_room() {
    wait(-1, std::chrono::milliseconds(50));
    reap_clients();
  }

  void accept_client(file_descriptor socket) {
    if (clients.size() >= options.max_clients) wait_for_room();
    remote::served_client& client = clients.emplace_back(std::move(socket));
    try {
      remote::require_same_user(client.link.socket());
      if (clients.size() > options.max_clients) {
        fail<limit_error>("the server has its limit of ", options.max_clients,
                          " clients; close a context or a stream, or raise its ",
                          option("max_clients"));
      }
      client.thread = std::jthread([this, &client] { serve_client(client); });
    } catch (const std::exception& refusal) {
      client.link.send(remote::frame_writer().failure({}, refusal));
      clients.pop_back();
    }
  }

  void serve_client(remote::served_client& client) const {
    try {
      client.is_backend_healthy = serve_requests(client.link, options, remote::ownership::shared);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the client sees a hang-up
    }
    shutdown(client.link.socket().number(), SHUT_RDWR);
    client.has_left = true;
    wake();
  }

  void serve(const file_descriptor& socket) {
    while (!is_stopping) {
      const bool is_pending = wait(socket.number(), remote::no_timeout);
      reap_clients();
      if (!is_pending) continue;
      file_descriptor connection(accept4(socket.number(), nullptr, nullptr, SOCK_CLOEXEC));
      // If `accept4` failed, descriptors may have run out. Wait, so as not to spin.
      connection.is_open() ? accept_client(std::move(connection)) : wait_for_room();
    }
  }

  /// Each client's thread answers what it has been sent, and then finds the end of its input.
  void close() {
    listening.reset();
    for (const auto& each : clients) shutdown(each.link.socket().number(), SHUT_RD);
    clients.clear();
  }
};

server::server(const std::string& socket_path, const server_options& options)
    : state_(std::make_unique<state>(options)) {
  if (!state_->wake_up.is_open()) fail<limit_error>("cannot serve: ", system_message(errno));
  if (options.max_clients == 0 || options.max_client_bytes == 0) {
    fail<argument_error>(option("max_clients"), " and ", option("max_client_bytes"),
                         " must be at least 1");
  }
  state_->options.backend = remote::served_backend(options.backend);
  // The clients' threads have no current device of their own.
  state_->options.context.cuda_device = remote::try_backend(state_->options);
  state_->listening.emplace(socket_path);
}

server::~server() = default;

void server::run() {
  const auto& listening = state_->listening;
  if (!listening) fail<argument_error>("the server has stopped; make another");
  try {
    state_->serve(listening->socket());
  } catch (...) {
    state_->close();
    throw;
  }
  state_->close();
}

void server::stop() noexcept {
  state_->is_stopping = true;
  state_->wake();
}

void serve_connection(int socket, const std::string& backend) {
  remote::channel client(file_descriptor(socket), remote::no_timeout);
  remote::require_same_user(client.socket());
  const server_options options{.backend = remote::served_backend(backend),
                               .max_client_bytes = UINT64_MAX};
  serve_requests(client, options, remote::ownership::client);
}

}  // namespace densefold

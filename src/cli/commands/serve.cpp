#include <atomic>
#include <csignal>
#include <iostream>
#include <memory>
#include <optional>

#include "base/cancellation.hpp"
#include "cli/command.hpp"
#include "cli/flags/backend.hpp"
#include "cli/flags/values.hpp"
#include "cli/terminal.hpp"
#include "densefold/error.hpp"
#include "densefold/server.hpp"

namespace densefold::cli {
namespace {

std::atomic<server*> running_server = nullptr;

/// The same signal again ends the program at once.
extern "C" void stop_serving(int signal) {
  std::signal(signal, SIG_DFL);
  if (server* running = running_server) running->stop();
}

struct serve {
  std::optional<std::string> socket_path;
  std::optional<int> connected_socket;
  backend_choice backend;
  server_options options;

  std::vector<flag_group> flags() {
    return {{"Options",
             {{"--socket", "PATH", "Where to listen; clients open the backend unix:PATH",
               [this](auto text) { socket_path = text; }},
              {"--max-clients", "N", "The most contexts and streams to serve at once [256]",
               [this](auto text) { options.max_clients = parse_integer(text, 1, INT32_MAX); }},
              {"--max-client-memory", "SIZE", "The most that one client's buffers may take [16GiB]",
               [this](auto text) { options.max_client_bytes = parse_bytes(text); }},
              {"--fd", "N", "In place of --socket: be a runner, for the client on this descriptor",
               [this](auto text) { connected_socket = parse_integer(text, 0, INT32_MAX); }}}},
            backend.flags()};
  }

  void listen(const std::string& path) {
    options.backend = backend.name;
    options.context = backend.options;
    // Block stop signals until their handlers are set, or one would leave the socket file behind.
    const sigset_t mask = detail::block_stop_signals();
    server listening(path, options);
    running_server = &listening;
    handle_stop_signals(stop_serving);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    std::cerr << "densefold: serving at unix:" + path + '\n' << std::flush;
    // However `run` ends, a later signal must not reach the destroyed server.
    const std::shared_ptr<void> forget(nullptr, [](void*) { running_server = nullptr; });
    listening.run();
  }

  void run() {
    if (socket_path.has_value() == connected_socket.has_value()) {
      throw argument_error("give --socket PATH, or else --fd");
    }
    if (connected_socket) serve_connection(*connected_socket, backend.name);
    if (socket_path) listen(*socket_path);
  }
};

}  // namespace

command serve_command() {
  return make_command<serve>(
      "serve", "Serve a backend to other processes of this user, over a Unix socket",
      "--threads and --budget are for each client. SIGTERM or Ctrl-C answers the requests that are "
      "in flight, removes the socket, and exits with 0.");
}

}  // namespace densefold::cli

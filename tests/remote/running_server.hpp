#pragma once

#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <future>
#include <string>

#include "densefold/server.hpp"

namespace densefold::test {

inline std::string new_socket_path() {
  static std::atomic<int> count = 0;
  return std::filesystem::temp_directory_path() /
         ("densefold-" + std::to_string(getpid()) + '-' + std::to_string(count++) + ".sock");
}

/// A server on a thread of this process, where the sanitizers see it.
struct running_server {
  explicit running_server(const server_options& options = {.backend = "cpu"},
                          std::string socket_path = new_socket_path())
      : path(std::move(socket_path)), served(path, options) {}
  ~running_server() { served.stop(); }

  std::string path;
  std::string name = "unix:" + path;
  server served;
  std::future<void> end = std::async(std::launch::async, [this] { served.run(); });
};

}  // namespace densefold::test

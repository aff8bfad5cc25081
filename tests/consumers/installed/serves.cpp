// Succeeds if the installed server answers a client at the socket that the argument names.

#include <densefold/densefold.hpp>
#include <string>
#include <thread>

int main(int, char** argv) {
  densefold::server server(argv[1], {.backend = "cpu"});
  const std::jthread thread([&] { server.run(); });
  auto ctx = densefold::context::open(std::string("unix:") + argv[1]);
  const auto retained = densefold::bitmap::unfold(ctx, 3, {4, 1, {-1}});
  const bool is_right = densefold::bitmap::highest_set_bit(ctx, retained) == 2;
  server.stop();
  return is_right ? 0 : 1;
}

// densefold serve, with clients that fork and die.

#include "remote/processes.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <random>

#include "base/file_descriptor.hpp"
#include "remote/running_server.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

class served : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto opens = [&] { return !fails_with<backend_error>({}, [&] { context::open(name); }); };
    ASSERT_TRUE(eventually(opens));
  }
  void TearDown() override { std::filesystem::remove(path); }

  std::ptrdiff_t count_in_server(const char* folder) const {
    return std::distance(std::filesystem::directory_iterator(facts_about(server.id()) / folder),
                         {});
  }
  bool server_maps_a_region() const {
    std::ifstream maps(facts_about(server.id()) / "maps");
    return std::string(std::istreambuf_iterator(maps), {}).find("memfd:densefold") !=
           std::string::npos;
  }

  const counting_job job{300, 2};
  std::string path = new_socket_path();
  std::string name = "unix:" + path;
  child_process server{[this] {
    // Freed memory would otherwise be held, and look like a leak.
    setenv("ASAN_OPTIONS", "quarantine_size_mb=0", 1);
    return execl(DENSEFOLD_COMMAND, "densefold", "serve", "--socket", path.c_str(), "--backend",
                 "cpu", nullptr);
  }};
};

TEST_F(served, sigterm_answers_what_is_in_flight) {
  context ctx = context::open(name);
  bool is_right = false;
  interrupt(
      server.id(), [&] { EXPECT_NO_THROW(is_right = job.is_right_on(ctx)); },
      [&] { kill(server.id(), SIGTERM), kill(server.id(), SIGCONT); });
  EXPECT_TRUE(is_right);
  EXPECT_EQ(server.wait(), 0);
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(served, killing_the_server_fails_the_call) {
  context ctx = context::open(name);
  const auto call = [&] {
    EXPECT_TRUE(fails_with<backend_error>({name, "has gone"}, [&] { job.is_right_on(ctx); }));
  };
  interrupt(server.id(), call, [&] { server.end_with(SIGKILL); });
}

TEST_F(served, a_context_works_on_both_sides_of_a_fork) {
  context ctx = context::open(name);
  ASSERT_TRUE(job.is_right_on(ctx));
  const auto repeat = [&](int extra) {
    const counting_job own(200, extra);
    int num_wrong = 0;
    for (int i = 0; i < 50; ++i) num_wrong += own.is_right_on(ctx) ? 0 : 1;
    return num_wrong;
  };
  child_process first([&] { return repeat(1); });
  child_process second([&] { return repeat(2); });
  EXPECT_EQ(repeat(3), 0);
  EXPECT_EQ(first.wait(), 0);
  EXPECT_EQ(second.wait(), 0);
}

TEST_F(served, shared_memory_that_a_child_has_is_not_reused) {
  context ctx = context::open(name);
  const bitmap::shape request{100'000, 1, {-1}};
  bitmap::bits found = bitmap::unfold(ctx, 500, request, memory_kind::shared);
  child_process reader([&] {
    raise(SIGSTOP);
    return bitmap::highest_set_bit(ctx, found) == 499 ? 0 : 1;
  });
  ASSERT_TRUE(eventually([&] { return status_of(reader.id(), "State:") == "T"; }));
  found = {};
  found = bitmap::unfold(ctx, 900, request, memory_kind::shared);
  EXPECT_EQ(reader.end_with(SIGCONT), 0);
}

TEST_F(served, another_user_is_refused_even_if_the_socket_is_open_to_all) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  std::filesystem::permissions(path, std::filesystem::perms::all);
  child_process stranger([&] {
    if (setuid(65534) != 0) return 1;
    if (!fails_with<backend_error>({"one user"}, [&] { context::open(name); })) return 2;
    // And by the server too, for a client that does not look.
    const detail::file_descriptor raw(socket(AF_UNIX, SOCK_STREAM, 0));
    sockaddr_un address{AF_UNIX, {}};
    path.copy(address.sun_path, path.size());
    if (connect(raw.number(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) return 3;
    std::string reply(200, ' ');
    return read(raw.number(), reply.data(), reply.size()) > 0 &&
                   reply.find("one user") != reply.npos
               ? 0
               : 4;
  });
  EXPECT_EQ(stranger.wait(), 0);
}

TEST_F(served, clients_that_are_killed_harm_no_other_and_leave_nothing) {
  const char* wanted = std::getenv("DENSEFOLD_SOAK_SECONDS");
  const std::chrono::seconds duration(wanted != nullptr ? std::atoi(wanted) : 2);
  std::mt19937 random(32);
  // They call without a pause, so nearly all die within a request.
  const auto call_for_ever = [&](int id) {
    return [this, id] {
      const counting_job small(5, id % 100);
      const counting_job large(100 + id % 400, id % 7);
      context ctx = context::open(name);
      while (small.is_right_on(ctx) && large.is_right_on(ctx)) continue;
      return 1;
    };
  };
  ASSERT_TRUE(eventually([&] { return count_in_server("task") == 1; }));
  const auto is_idle = [&, at_rest = count_in_server("fd")] {
    return count_in_server("task") == 1 && count_in_server("fd") <= at_rest;
  };

  int num_started = 0;
  const auto start_client = [&] {
    return std::make_unique<child_process>(call_for_ever(num_started++));
  };
  std::array<long, 2> resident_kib{};
  for (long& after_half : resident_kib) {
    std::vector<std::unique_ptr<child_process>> clients(32);
    for (auto& each : clients) each = start_client();
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(duration) / 2;
    while (std::chrono::steady_clock::now() < end) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      std::unique_ptr<child_process>& victim = clients[random() % 16];
      EXPECT_EQ(victim->end_with(SIGKILL), -SIGKILL);
      victim = start_client();
    }
    for (auto& each : clients) EXPECT_EQ(each->end_with(SIGKILL), -SIGKILL);
    ASSERT_TRUE(eventually(is_idle));
    EXPECT_FALSE(server_maps_a_region());
    after_half = std::stol(status_of(server.id(), "VmRSS:"));
  }
  std::cout << num_started << " clients; the server then held " << resident_kib[0]
            << " KiB at half time and " << resident_kib[1] << " at the end\n";
  EXPECT_LT(resident_kib[1] - resident_kib[0], 16 << 10);
  EXPECT_EQ(server.end_with(SIGTERM), 0);
}

}  // namespace
}  // namespace densefold::test

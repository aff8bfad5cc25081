#include <sys/stat.h>

#include <fstream>
#include <numeric>

#include "remote/conversations.hpp"
#include "remote/counting.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

const counting_job small_job(4, 1);
const counting_job large_job(300, 2);

TEST(server, its_socket_is_its_users_alone_and_goes_with_it) {
  const mode_t mask = umask(0);
  std::optional<running_server> running(std::in_place);
  umask(mask);
  const std::string path = running->path;
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
  running.reset();
  EXPECT_FALSE(std::filesystem::exists(path));
  EXPECT_TRUE(
      fails_with<backend_error>({"no server", path}, [&] { context::open("unix:" + path); }));
}

TEST(server, it_replaces_a_stale_socket_but_no_live_one_and_no_file) {
  const std::string path = new_socket_path();
  std::ofstream(path) << "notes";
  EXPECT_TRUE(fails_with<io_error>({"not a socket"}, [&] { server(path, {.backend = "cpu"}); }));
  EXPECT_EQ(std::filesystem::file_size(path), 5);
  std::filesystem::remove(path);

  ASSERT_EQ(mknod(path.c_str(), S_IFSOCK | 0600, 0), 0);
  const running_server live({.backend = "cpu"}, path);
  EXPECT_TRUE(fails_with<io_error>({"already"}, [&] { server(path, {.backend = "cpu"}); }));
  context ctx = context::open(live.name);
  EXPECT_TRUE(small_job.is_right_on(ctx));
}

TEST(server, it_refuses_what_it_could_not_serve) {
  const auto is_refused = [](const std::string& path, const server_options& options, auto phrase) {
    return fails_with<argument_error>({phrase}, [&] { server(path, options); });
  };
  EXPECT_TRUE(is_refused(new_socket_path(), {.backend = "gpu"}, "unknown backend"));
  EXPECT_TRUE(is_refused(new_socket_path(), {.backend = "unix:a"}, "another process"));
  EXPECT_TRUE(is_refused(new_socket_path(), {.backend = "cpu", .max_clients = 0}, "max_clients"));
  EXPECT_TRUE(is_refused(std::string(108, 'a'), {.backend = "cpu"}, "1 to 107"));
  EXPECT_TRUE(fails_with<argument_error>({"1 to 107"}, [] { context::open("unix:"); }));
}

TEST(server, a_client_past_the_limit_is_told_so_until_one_leaves) {
  const running_server running({.backend = "cpu", .max_clients = 1});
  std::optional<context> first = context::open(running.name);
  EXPECT_TRUE(fails_with<limit_error>({"max_clients"}, [&] { context::open(running.name); }));
  EXPECT_TRUE(small_job.is_right_on(*first));
  first.reset();
  EXPECT_TRUE(eventually(
      [&] { return !fails_with<limit_error>({}, [&] { first = context::open(running.name); }); }));
}

TEST(server, its_errors_reach_the_client_with_the_option_that_they_blame) {
  const running_server running({.backend = "cpu", .max_clients = 1});
  const context first = context::open(running.name);
  try {
    context::open(running.name);
    ADD_FAILURE() << "nothing was thrown";
  } catch (const limit_error& refusal) {
    EXPECT_EQ(refusal.parameter(), "max_clients");
  }
}

TEST(server, a_call_past_the_memory_limit_is_refused_and_the_next_is_served) {
  const running_server running({.backend = "cpu", .max_client_bytes = 100'000});
  context ctx = context::open(running.name);
  const auto is_refused = [](const std::function<void()>& call) {
    return fails_with<limit_error>({"100000", "max_client_bytes"}, call);
  };
  EXPECT_TRUE(is_refused([&] { large_job.is_right_on(ctx); }));
  EXPECT_TRUE(is_refused([&] { bitmap::unfold(ctx, 1, {900'000, 1, {-1}}, memory_kind::shared); }));
  EXPECT_TRUE(is_refused(
      [&] { events::tore(ctx, small_job.events, {.sensor = {50, 50}, .depth = 3, .bins = 1}); }));

  // Together these are past the limit, but no call needs them all.
  std::vector<bitmap::bits> kept;
  for (std::uint64_t hit = 1; hit < 10; ++hit) {
    kept.push_back(bitmap::unfold(ctx, hit, {320'000, 1, {-1}}, memory_kind::shared));
    EXPECT_EQ(bitmap::highest_set_bit(ctx, kept.back()), hit - 1);
  }
}

TEST(server, only_what_is_large_and_not_shared_is_copied) {
  const running_server running;
  context ctx = context::open(running.name);
  const call_costs& costs = ctx.last_report().costs;
  EXPECT_EQ(ctx.last_report().backend, "remote:cpu");
  const bitmap::shape request{800'000, 1, {-1}};
  for (const memory_kind memory : {memory_kind::host, memory_kind::shared}) {
    const bitmap::bits found = bitmap::unfold(ctx, 1234, request, memory);
    EXPECT_EQ(bitmap::fold_unfold(ctx, found, request).hit, 1234);
    EXPECT_EQ(costs.to_device.bytes, memory == memory_kind::host ? 100'000 : 0);
    EXPECT_EQ(costs.to_host.bytes, memory == memory_kind::host ? 100'000 : 0);
  }
  EXPECT_TRUE(small_job.is_right_on(ctx));
  EXPECT_EQ(costs.to_device.copies + costs.to_host.copies, 0);
}

TEST(server, a_call_may_have_more_shared_buffers_than_there_are_regions) {
  const running_server running;
  context ctx = context::open(running.name);
  const bitmap::shape request{4000, 100, {-1}, bitmap::layout::rows};
  for (const std::uint64_t hit : {3999, 17}) {
    const auto rows = bitmap::unfold_rows(ctx, hit, request, memory_kind::shared);
    const std::vector<bitmap::view> found(rows.begin(), rows.end());
    const bitmap::rows_result result = bitmap::fold_unfold(ctx, found, request);
    EXPECT_EQ(result.hit, hit);
    for (const auto& row : result.retained) EXPECT_EQ(bitmap::highest_set_bit(ctx, row), hit - 1);
  }
}

TEST(server, a_client_outlives_a_restart_but_its_stream_does_not) {
  const std::string path = new_socket_path();
  std::optional<running_server> running(std::in_place, server_options{.backend = "cpu"}, path);
  context ctx = context::open(running->name);
  events::stream stream =
      events::open_stream(ctx, events::frame_options{.sensor = {4, 1}, .window_us = 100});
  std::int16_t last_count = 0;
  const auto keep = [&](const events::window& each) {
    last_count = static_cast<const std::int16_t*>(each.values.data)[7];
  };
  stream.push(small_job.events, keep);

  running.reset();
  EXPECT_TRUE(fails_with<backend_error>({"no server"}, [&] { small_job.is_right_on(ctx); }));
  running.emplace(server_options{.backend = "cpu"}, path);
  EXPECT_TRUE(large_job.is_right_on(ctx));
  running.reset();
  running.emplace(server_options{.backend = "cpu"}, path);
  EXPECT_TRUE(large_job.is_right_on(ctx));

  EXPECT_TRUE(fails_with<backend_error>({"lost", "reset"}, [&] { stream.flush(keep); }));
  stream.reset();
  stream.push(small_job.events, keep);
  stream.flush(keep);
  EXPECT_EQ(last_count, 4);
}

TEST(server, many_threads_get_their_own_answers) {
  const running_server running;
  std::vector<std::future<int>> clients(8);
  for (int id = 0; auto& each : clients) {
    each = std::async(std::launch::async, [&, job = counting_job(10 + 20 * id, id)] {
      context ctx = context::open(running.name);
      int num_right = 0;
      for (int i = 0; i < 20; ++i) num_right += job.is_right_on(ctx) ? 1 : 0;
      return num_right;
    });
    ++id;
  }
  for (auto& each : clients) EXPECT_EQ(each.get(), 20);
}

TEST(server, a_wrong_reply_is_an_error_and_not_a_result) {
  const std::string path = new_socket_path();
  const remote::listener listening(path);
  const std::jthread liar([&] {
    pollfd caller{listening.socket().number(), POLLIN, 0};
    poll(&caller, 1, 30'000);
    remote::channel client(detail::file_descriptor(accept(caller.fd, nullptr, nullptr)),
                           remote::no_timeout);
    remote::frame_writer reply;
    while (const auto request = client.receive()) {
      request->header.verb == remote::verb::hello
          ? reply.start()(1 << 20, 0)
          : reply.start()(call_costs{}, detail::outcome{.hit = 9});
      client.send(reply.finish(request->header));
    }
  });
  context ctx = context::open("unix:" + path);
  EXPECT_TRUE(fails_with<backend_error>({path, "out of range"},
                                        [&] { bitmap::highest_set_bit(ctx, bitmap::bits(8)); }));
}

TEST(server, one_that_computes_nothing_cannot_stream) {
  const running_server running({.backend = "noop"});
  EXPECT_TRUE(fails_with<argument_error>(
      {"noop"}, [&] { events::open_stream(context::open(running.name), small_job.options); }));
}

}  // namespace
}  // namespace densefold::test

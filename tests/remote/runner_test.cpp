#include <sys/utsname.h>

#include <future>

#include "io/files.hpp"
#include "remote/client/runners.hpp"
#include "remote/processes.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using detail::remote::parse_version;
using detail::remote::version_range;

class runners : public ::testing::Test {
 protected:
  runners() { setenv("DENSEFOLD_RUNNER_DIR", folder.path().c_str(), 1); }
  ~runners() override { unsetenv("DENSEFOLD_RUNNER_DIR"); }

  static std::string manifest(const std::string& version, const std::string& backend = "cpu",
                              const std::string& path = DENSEFOLD_COMMAND) {
    utsname system{};
    uname(&system);
    return "name = 'mine'\nversion = '" + version + "'\ninterface_version = 2\nplatform = 'linux-" +
           system.machine + "'\npath = '" + path + "'\nbackend = '" + backend + "'\n";
  }

  void install(const std::string& place, const std::string& text) const {
    std::filesystem::create_directories(folder / place);
    folder.write(place + "/runner.toml", text);
  }

  void install_script(const std::string& text) const {
    install("mine", manifest("1.0.0", "cpu", "start"));
    folder.write("mine/start", text);
    std::filesystem::permissions(folder / "mine/start", std::filesystem::perms::owner_all);
  }

  static std::string_view served_by(const std::string& name) {
    return context::open(name).last_report().backend;
  }

  scratch_folder folder;
  const counting_job job{300, 2};
};

// Cargo's documentation gives these bounds for ^, ~ and the comparisons.
TEST(version_range, has_the_usual_bounds) {
  const std::vector<std::array<const char*, 5>> cases{
      // The range; the last below it, its first, its last, and the first above it.
      {"1.2.3", "1.2.2", "1.2.3", "1.2.3", "1.2.4"},
      {"1.2", "1.1.9", "1.2.0", "1.2.99", "1.3.0"},
      {"1.*", "0.9.9", "1.0.0", "1.99.0", "2.0.0"},
      {"^1.2.3", "1.2.2", "1.2.3", "1.99.0", "2.0.0"},
      {"^0.2.3", "0.2.2", "0.2.3", "0.2.99", "0.3.0"},
      {"^0.0.3", "0.0.2", "0.0.3", "0.0.3", "0.0.4"},
      {"~1.2.3", "1.2.2", "1.2.3", "1.2.99", "1.3.0"},
      {"~1", "0.9.9", "1.0.0", "1.99.0", "2.0.0"},
      {">= 1.2, < 1.10", "1.1.9", "1.2.0", "1.9.9", "1.10.0"},
      {">1.2,<=2", "1.2.99", "1.3.0", "2.99.0", "3.0.0"}};
  for (const auto& each : cases) {
    for (std::size_t i = 1; i < each.size(); ++i) {
      const auto version = parse_version(each[i]).value_or(detail::remote::runner_version{});
      EXPECT_EQ(version_range(each[0]).contains(version), i == 2 || i == 3) << each[0] << each[i];
    }
  }
  for (const char* wrong :
       {"", "1,", "one", "1.2.3.4", "1.", "=>1", "-1", "1.0-rc1", "4294967296"}) {
    EXPECT_TRUE(fails_with<argument_error>({"no range"}, [&] { version_range{wrong}; })) << wrong;
  }
}

TEST_F(runners, the_highest_matching_version_is_started) {
  install("mine/a", manifest("1.9.0", "noop"));
  install("mine/b", manifest("1.10.0", "reference"));
  install("newest", "\xEF\xBB\xBF# As Notepad saves it\r\n" + manifest("2.0.0") + "later = 1\r\n");
  EXPECT_EQ(served_by("runner:mine"), "remote:cpu");
  EXPECT_EQ(served_by("runner:mine@^1"), "remote:reference");
  EXPECT_EQ(served_by("runner:mine@<1.10"), "remote:noop");
  EXPECT_TRUE(fails_with<backend_error>({"runner:mine@3", "mine@2.0.0 does not match"},
                                        [] { context::open("runner:mine@3"); }));
  EXPECT_TRUE(fails_with<argument_error>({"no name"}, [] { context::open("runner:"); }));
  EXPECT_TRUE(children_of(getpid()).empty());
}

TEST_F(runners, each_rejection_is_listed_with_its_reason) {
  const std::vector<std::array<std::string, 3>> faults{
      {"interface_version = 2", "interface_version = 1", "interface_version is 1, and ours is 2"},
      {"linux-", "darwin-", "its platform is darwin-"},
      {"path = '", "path = 'no", "is not a program"},
      {"'1.0.0'", "1.0", "version is missing, or is not a string"},
      {"'1.0.0'", "'latest'", "not like 1.2.3"},
      {"'mine'", "'mine@2'", "has a space or an @"},
      {"platform =", "platform", "line 4"},
      {"name", std::string(20'000, ' ') + "name", "16 KiB"}};
  for (const auto& [from, to, reason] : faults) {
    std::string text = manifest("1.0.0");
    install("mine", text.replace(text.find(from), from.size(), to));
    const backend_info listed = list_backends().at(5);
    EXPECT_FALSE(listed.available);
    EXPECT_NE(listed.detail.find(reason), std::string::npos) << listed.detail;
    EXPECT_TRUE(fails_with<backend_error>({"mine/runner.toml", reason},
                                          [] { context::open("runner:mine"); }));
  }
}

TEST_F(runners, the_users_data_folder_is_searched_and_the_working_directory_is_not) {
  install("densefold/runners/mine", manifest("1.0.0"));
  child_process elsewhere([&] {
    std::filesystem::current_path(folder.path() / "densefold/runners");
    setenv("HOME", "", 1);
    setenv("XDG_DATA_HOME", "../..", 1);
    for (const char* listed : {"", ":", ".", "mine"}) {
      setenv("DENSEFOLD_RUNNER_DIR", listed, 1);
      if (!fails_with<backend_error>({"no runner"}, [] { context::open("runner:mine"); })) return 1;
    }
    unsetenv("DENSEFOLD_RUNNER_DIR");
    setenv("XDG_DATA_HOME", folder.path().c_str(), 1);
    return served_by("runner:mine") == "remote:cpu" ? 0 : 2;
  });
  EXPECT_EQ(elsewhere.wait(), 0);
}

TEST_F(runners, one_that_cannot_start_says_why) {
  const auto fails_to_open = [](std::string_view phrase) {
    return fails_with<backend_error>({phrase}, [] { context::open("runner:mine"); });
  };
  install_script("#!/bin/sh\nexit 3\n");
  EXPECT_TRUE(fails_to_open("exited with status 3"));
  install_script("#!/bin/sh\necho hello >&3\n");
  EXPECT_TRUE(fails_to_open("DFLD"));
  install_script("#!/no/such/shell\n");
  EXPECT_TRUE(fails_to_open("cannot start"));
  install("mine", manifest("1.0.0", "cuda:99"));
  EXPECT_TRUE(fails_to_open("cuda"));
}

TEST_F(runners, a_crash_fails_one_call_and_the_next_has_a_new_runner) {
  // It must outlive the thread that opened it.
  context ctx = std::async(std::launch::async, [] { return context::open("runner:cpu"); }).get();
  const std::vector<pid_t> first = children_of(getpid());
  ASSERT_EQ(first.size(), 1);
  EXPECT_TRUE(job.is_right_on(ctx));
  ASSERT_EQ(children_of(getpid()), first);

  const auto call = [&] {
    EXPECT_TRUE(fails_with<backend_error>({"runner:cpu", "killed by signal 9"},
                                          [&] { job.is_right_on(ctx); }));
  };
  interrupt(first[0], call, [&] { kill(first[0], SIGKILL); });
  EXPECT_TRUE(job.is_right_on(ctx));
  const std::vector<pid_t> second = children_of(getpid());
  EXPECT_EQ(second.size(), 1);
  EXPECT_NE(second, first);
}

TEST_F(runners, a_forked_child_starts_its_own_and_leaves_its_parents) {
  std::optional<context> ctx = context::open("runner:cpu");
  const std::vector<pid_t> before = children_of(getpid());
  child_process worker([&] {
    const bool is_right = job.is_right_on(*ctx) && children_of(getpid()).size() == 1;
    ctx.reset();
    return is_right ? 0 : 1;
  });
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_TRUE(job.is_right_on(*ctx));
  EXPECT_EQ(children_of(getpid()), before);
}

TEST_F(runners, one_dies_with_its_parent_even_if_it_ignores_its_socket) {
  install_script("#!/bin/sh\nexec sleep 100\n");
  child_process parent([] { return context::open("runner:mine"), 1; });
  std::vector<pid_t> started;
  ASSERT_TRUE(eventually([&] {
    started = children_of(parent.id());
    return !started.empty() && status_of(started[0], "Name:") == "sleep";
  }));
  parent.end_with(SIGKILL);
  EXPECT_TRUE(eventually([&] { return is_dead(started[0]); }));
}

}  // namespace
}  // namespace densefold::test

// The readers' errors and warnings know which options they mention.

#include <functional>

#include "io/format_fixture.hpp"

namespace densefold::test {
namespace {

using option_mentions = format_fixture;

/// Each mention as "name: words".
std::vector<std::string> mentions_in(const message& said) {
  std::vector<std::string> all;
  all.reserve(said.mentions.size());
  for (const message::mention& each : said.mentions) {
    all.push_back(each.name + ": " + said.text.substr(each.begin, each.end - each.begin));
  }
  return all;
}

void expect_blamed(const std::string& name, const std::function<void()>& action) {
  try {
    action();
    ADD_FAILURE() << "nothing was thrown for " << name;
  } catch (const error& thrown) {
    EXPECT_EQ(mentions_in(thrown.message()), std::vector{name + ": the option " + name})
        << thrown.what();
  }
}

TEST_F(option_mentions, are_in_errors) {
  expect_blamed("columns", [&] { read("1,2,3,1,5\n2,2,3,0,5\n"); });
  expect_blamed("stream", [&] { read("1,2,3,1\n", {.stream = "left"}); });
  expect_blamed("time_unit", [&] { read("t,x,y,p\n1600000000000,2,3,1\n"); });
  std::string late_fraction = "t,x,y,p\n";
  for (int i = 0; i < 2000; ++i) late_fraction += std::to_string(10 * i) + ",2,3,0\n";
  expect_blamed("time_unit", [&] { read(late_fraction + "20000.5,2,3,1\n"); });
  expect_blamed("ends", [&] { io::read_windows(file_with("10\n20\n")); });
  expect_blamed("windows", [&] { io::read_window_ends(file_with("10,20\n30,40\n")); });
}

TEST_F(option_mentions, are_in_warnings) {
  aedat4_file stereo{.streams = aedat4_stream(1, "EVTS", "DVX_left") +
                                aedat4_stream(2, "EVTS", "DVX_right")};
  const io::reader file(file_with(stereo.add(1, aedat4_events({{5, 1, 2, 1}})).with_table()));
  const std::vector<message> warnings = file.warning_messages();
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_EQ(mentions_in(warnings[0]), std::vector<std::string>{"stream: the option stream"});
  EXPECT_EQ(file.warnings(), std::vector{warnings[0].text});
}

}  // namespace
}  // namespace densefold::test

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "cli/program.hpp"
#include "support/data.hpp"

namespace densefold::test {
namespace {

using nlohmann::json;
using id_list = std::vector<int>;

class replay_command : public program_test {
 protected:
  /// The value of `key` for each cache size.
  std::vector<int> curve(const std::string& arguments, const char* key = "hit_blocks") const {
    const run_result result = run("replay --json " + arguments);
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.err, "");
    std::vector<int> values;
    std::istringstream lines(result.out);
    for (std::string line; std::getline(lines, line);) values.push_back(json::parse(line).at(key));
    return values;
  }

  void write_trace(const std::vector<id_list>& requests) const {
    std::string text;
    for (const id_list& ids : requests) text += json{{"hash_ids", ids}}.dump() + "\n";
    folder.write("trace.jsonl", text);
  }
};

/// In the trace's blocks.
struct toy_group {
  int block, window;
};

/// The rules of docs/replay.md, with a list for a cache and no bitmap.
int toy_replay(const std::vector<id_list>& requests, const std::vector<toy_group>& groups,
               int alignment, std::size_t capacity) {
  using entry = std::pair<const toy_group*, int>;
  std::vector<entry> oldest_first;
  int hit_blocks = 0;
  for (const id_list& ids : requests) {
    const auto entries_between = [&](int hit, int last) {
      std::vector<entry> entries;
      for (int end = last; end > 0; --end) {
        for (const toy_group& each : groups) {
          if (end % each.block != 0 || end <= hit - each.window) continue;
          entries.emplace_back(&each, ids[end - 1]);
        }
      }
      return entries;
    };
    const auto is_held = [&](entry one) { return std::ranges::count(oldest_first, one) > 0; };
    int hit = static_cast<int>(ids.size()) / alignment * alignment;
    while (!std::ranges::all_of(entries_between(hit, hit), is_held)) hit -= alignment;
    hit_blocks += hit;
    for (const entry& used : entries_between(hit, static_cast<int>(ids.size()))) {
      std::erase(oldest_first, used);
      oldest_first.push_back(used);
    }
    while (oldest_first.size() > capacity) oldest_first.erase(oldest_first.begin());
  }
  return hit_blocks;
}

/// Each request goes on from some prefix of a recent one.
std::vector<id_list> conversations() {
  std::mt19937_64 random(1);
  std::vector<id_list> requests{{}};
  for (int next_id = 0; requests.size() < 200;) {
    id_list ids = requests[requests.size() - 1 - random() % std::min(requests.size(), 8UL)];
    if (random() % 3 == 0) ids.resize(random() % (ids.size() + 1));
    for (std::uint64_t left = random() % 6; left > 0; --left) ids.push_back(next_id++);
    requests.push_back(ids);
  }
  return requests;
}

TEST_F(replay_command, the_mooncake_trace_has_its_known_hits) {
  if (!has_data("fold/conversation_trace.jsonl")) return;
  const run_result result =
      run("replay --json " + data_path("fold/conversation_trace.jsonl").string());
  EXPECT_EQ(result.err, "");
  const json point = json::parse(result.out);
  EXPECT_EQ(point.at("requests"), 12'031);
  EXPECT_EQ(point.at("blocks"), 288'500);
  EXPECT_EQ(point.at("hit_blocks"), 105'710);
  EXPECT_EQ(point.at("held_entries"), 288'500 - 105'710);
  EXPECT_EQ(point.at("cache_entries"), nullptr);
  EXPECT_LE(point.at("fold_median_ns"), point.at("fold_p99_ns"));
}

TEST_F(replay_command, the_curve_is_that_of_a_plain_list) {
  const std::vector<id_list> requests = conversations();
  write_trace(requests);
  constexpr int all = 1'000'000;
  const std::vector<std::tuple<std::string, std::vector<toy_group>, int>> models{
      {"", {{1, all}}, 1},
      {"--groups full,2xwindow:1000 --ranks 3", {{1, all}, {1, 2}, {1, 2}}, 1},
      {"--groups 'mamba@1024, full, window:1537' --rounding vllm", {{2, 2}, {1, all}, {1, 3}}, 2},
      {"--groups window:1024 --alignment 1536 --backend reference", {{1, 2}}, 3}};
  for (const auto& [flags, groups, alignment] : models) {
    std::vector<int> expected;
    for (const std::size_t capacity : {0, 7, 20, 45, 100, 5'000}) {
      expected.push_back(toy_replay(requests, groups, alignment, capacity));
    }
    EXPECT_EQ(curve("trace.jsonl --cache 0,7,20,45,100,unlimited " + flags), expected) << flags;
    EXPECT_TRUE(0 < expected[2] && expected[2] < expected[4]) << "the sizes tell nothing apart";
  }
}

TEST_F(replay_command, takes_a_cap_look_ahead_and_local_attention) {
  const std::string line = R"({"input_length": 40, "hash_ids": [1, 2, 3, 4]})";
  folder.write("trace.jsonl", line + "\n" + line);
  const auto hit = [&](const std::string& flags) {
    return curve("trace.jsonl --block-tokens 10 " + flags).at(0);
  };
  EXPECT_EQ(hit(""), 4);
  EXPECT_EQ(hit("--cap"), 3);
  EXPECT_EQ(hit("--cap --look-ahead --groups full,mamba"), 2);
  // Alone, local attention needs nothing of a cache at each restart.
  EXPECT_EQ(hit("--groups local:30"), 3 + 4);
  EXPECT_TRUE(mentions(run("replay trace.jsonl").err, "in 2 requests, input_length does not fit"));
}

TEST_F(replay_command, takes_sizes_as_people_type_them) {
  write_trace({{1, 2}, {1, 3}});
  EXPECT_EQ(curve("trace.jsonl --cache '1.5k, 2M,1e3,3 K,1GiB,0.1TB' --entry-size 32MiB",
                  "cache_entries"),
            (std::vector{1'500, 2'000'000, 1'000, 3'000, 32, 2'980}));
  const std::string table = run("replay trace.jsonl --cache 0,1k").out;
  EXPECT_TRUE(mentions(table, "hit rate") && mentions(table, "0.00%") && mentions(table, "25.00%"));

  const std::vector<std::pair<std::string, std::string>> refusals{
      {"--cache 10,000", "without separators"},
      {"--cache 1.5", "a whole number"},
      {"--cache 5,,6", "got \"\""},
      {"--cache 8GB", "give --entry-size"},
      {"--groups swa:4096", "one of full, window"},
      {"--groups window", "as in window:4096"},
      {"--groups full:16", "no window with full"},
      {"--groups full@16", "no multiple of the trace's, 512"},
      {"--groups local:1000", "multiple of its block"},
      {"--alignment 100", "--alignment is 100"}};
  for (const auto& [flags, cause] : refusals) {
    EXPECT_TRUE(refuses(2, "replay trace.jsonl " + flags, cause));
  }
}

TEST_F(replay_command, reads_a_file_however_it_was_saved_and_names_a_bad_line) {
  const std::string good =
      "\xEF\xBB\xBF{\"hash_ids\": [18446744073709551615, -7, \"c0de\", 3]}\r\n\r\n"
      "{\"hash_ids\": [\"18446744073709551615\", -7.0, \"c0de\", 4], \"timestamp\": 0.5}\r\n";
  folder.write("trace.jsonl", good);
  EXPECT_EQ(curve("- < trace.jsonl"), std::vector{3});
  EXPECT_TRUE(
      refuses(1, "replay trace.jsonl --cap", "line 1: the key \"input_length\" is missing"));
  EXPECT_TRUE(mentions(run("replay -").err, "no requests"));

  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"hash_ids": [1, 2)", "invalid JSON"},
      {R"({"ids": [1]})", "the key \"hash_ids\" is missing"},
      {R"({"hash_ids": 5})", "hash_ids is 5"},
      {R"({"hash_ids": [1.5]})", "a hash id is 1.5"},
      {R"({"hash_ids": [], "input_length": -1})", "input_length is -1"}};
  for (const auto& [line, cause] : cases) {
    folder.write("trace.jsonl", good + line);
    EXPECT_TRUE(refuses(1, "replay trace.jsonl", "trace.jsonl, line 4: " + cause));
  }
}

}  // namespace
}  // namespace densefold::test

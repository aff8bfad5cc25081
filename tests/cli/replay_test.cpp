#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>
#include <span>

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
  int bytes = 1;
};

constexpr int whole_prefix = 1'000'000;

struct toy_model {
  std::string flags;
  std::vector<toy_group> groups;
  int alignment = 1;
};

/// The rules of docs/replay.md, with a list for a cache and no bitmap.
class toy_cache {
 public:
  toy_cache(const toy_model& served, int capacity, bool keeps_all)
      : served_(served), capacity_(capacity), keeps_all_(keeps_all) {}

  int hit(const id_list& ids, bool by_full_groups_alone = false) const {
    const auto is_held = [&](entry one) {
      return (by_full_groups_alone && one.first->window != whole_prefix) ||
             std::ranges::count(oldest_first_, one) > 0;
    };
    int hit = aligned(std::ssize(ids));
    while (!std::ranges::all_of(entries_between(ids, hit, hit), is_held)) hit -= served_.alignment;
    return hit;
  }

  /// Returns the hit.
  int serve(const id_list& ids) {
    const int own_hit = hit(ids);
    const int size = static_cast<int>(ids.size());
    const bool has_full = std::ranges::count(served_.groups, whole_prefix, &toy_group::window) > 0;
    std::vector<entry> needed_later;
    for (const int later :
         {own_hit, aligned(size - 1), aligned(size), has_full ? hit(ids, true) : 0}) {
      if (later < own_hit) continue;
      std::ranges::copy(entries_between(ids, later, later), std::back_inserter(needed_later));
    }
    for (const entry& used : entries_between(ids, own_hit, size)) {
      const bool is_kept = keeps_all_ || used.first->window == whole_prefix ||
                           std::ranges::count(needed_later, used) > 0;
      if (!is_kept) continue;
      std::erase(oldest_first_, used);
      oldest_first_.push_back(used);
    }
    const auto add_bytes = [](int total, entry one) { return total + one.first->bytes; };
    while (std::accumulate(oldest_first_.begin(), oldest_first_.end(), 0, add_bytes) > capacity_) {
      oldest_first_.erase(oldest_first_.begin());
    }
    return own_hit;
  }

 private:
  using entry = std::pair<const toy_group*, int>;

  int aligned(std::ptrdiff_t length) const {
    return std::max(static_cast<int>(length), 0) / served_.alignment * served_.alignment;
  }

  std::vector<entry> entries_between(const id_list& ids, int hit, int last) const {
    std::vector<entry> entries;
    for (int end = last; end > 0; --end) {
      for (const toy_group& each : served_.groups) {
        if (end % each.block != 0 || end <= hit - each.window) continue;
        entries.emplace_back(&each, ids[end - 1]);
      }
    }
    return entries;
  }

  const toy_model& served_;
  int capacity_;
  bool keeps_all_;
  std::vector<entry> oldest_first_;
};

int toy_replay(const std::vector<id_list>& requests, toy_cache cache) {
  int hit_blocks = 0;
  for (const id_list& ids : requests) hit_blocks += cache.serve(ids);
  return hit_blocks;
}

/// Three workers, with a limit of 1.5 on load.
int toy_fleet(const std::vector<id_list>& requests, const toy_cache& empty,
              std::string_view routing) {
  std::vector<toy_cache> caches(3, empty);
  std::vector<int> routed;
  int hit_blocks = 0;
  for (const id_list& ids : requests) {
    const auto recent = std::span(routed).last(std::min(routed.size(), 3 * 32UL - 1));
    const auto rank_of = [&](int worker) {
      const int hit = caches[worker].hit(ids, routing == "full");
      const std::size_t load = std::ranges::count(recent, worker);
      return std::tuple(2 * load >= recent.size() + 1, 10 * hit < std::ssize(ids) ? 0 : -hit, load,
                        std::ranges::count(routed, worker));
    };
    const int in_turn = static_cast<int>(routed.size() % 3);
    routed.push_back(routing == "round-robin" ? in_turn : std::ranges::min({0, 1, 2}, {}, rank_of));
    hit_blocks += caches[routed.back()].serve(ids);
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
  constexpr int all = whole_prefix;
  const std::vector<toy_model> models{
      {"", {{1, all}}, 1},
      {"--groups full,2xwindow:1000 --ranks 3", {{1, all}, {1, 2}, {1, 2}}, 1},
      {"--groups 'mamba@1024, full, window:1537' --rounding vllm", {{2, 2}, {1, all}, {1, 3}}, 2},
      {"--groups window:1024 --alignment 1536 --backend reference", {{1, 2}}, 3}};
  for (const toy_model& each : models) {
    for (const std::string retention : {"all", "vllm"}) {
      std::vector<int> expected;
      for (const int capacity : {0, 7, 20, 45, 100, 5'000}) {
        expected.push_back(toy_replay(requests, {each, capacity, retention == "all"}));
      }
      const std::string flags = each.flags + " --retention " + retention;
      EXPECT_EQ(curve("trace.jsonl --cache 0,7,20,45,100,unlimited " + flags), expected) << flags;
      EXPECT_TRUE(0 < expected[2] && expected[2] < expected[4]) << "the sizes tell nothing apart";
    }
  }
}

TEST_F(replay_command, gives_both_retentions_unless_one_is_chosen_and_weighs_groups_by_bytes) {
  const std::vector<id_list> requests = conversations();
  write_trace(requests);
  const toy_model served{"trace.jsonl --groups full,mamba --entry-size 2B,9B --cache 150B",
                         {{1, whole_prefix, 2}, {1, 1, 9}}};
  const std::vector expected{toy_replay(requests, {served, 150, false}),
                             toy_replay(requests, {served, 150, true})};
  EXPECT_NE(expected[0], expected[1]);
  EXPECT_EQ(curve(served.flags), expected);
  const std::string table = run("replay " + served.flags).out;
  EXPECT_TRUE(mentions(table, "retention") && mentions(table, "vllm") && mentions(table, "all"));
  EXPECT_EQ(curve("trace.jsonl --groups full,local:1024").size(), 1);
  EXPECT_TRUE(mentions(run("replay trace.jsonl --groups full,mamba --entry-size 2B").err,
                       "--entry-size gives every group the same size"));
}

// The figures are those of vLLM 0.36's own KVCacheManager, which took one request at a time.
TEST_F(replay_command, the_mooncake_trace_has_the_hit_rates_of_vllm) {
  if (!has_data("fold/conversation_trace.jsonl")) return;
  const std::vector<int> hits = curve(
      data_path("fold/conversation_trace.jsonl").string() +
      " --cap --rounding vllm --groups full,5xwindow:1024 --cache 20k,50k,600k --retention vllm");
  const std::array percents{23.79, 32.67, 35.15};
  ASSERT_EQ(hits.size(), percents.size());
  for (std::size_t i = 0; i < hits.size(); ++i) EXPECT_NEAR(hits[i] / 2885.0, percents[i], 1);
}

TEST_F(replay_command, each_routing_is_that_of_a_plain_search) {
  const std::vector<id_list> requests = conversations();
  write_trace(requests);
  const toy_model served{"trace.jsonl --groups full,mamba --retention vllm --cache 40 --workers 3",
                         {{1, whole_prefix}, {1, 1}}};
  std::vector<int> expected;
  for (const char* routing : {"round-robin", "full", "exact"}) {
    expected.push_back(toy_fleet(requests, {served, 40, false}, routing));
  }
  EXPECT_TRUE(expected[0] < expected[1] && expected[1] != expected[2]);
  EXPECT_EQ(curve(served.flags + " --max-load 1.5"), expected);

  const std::vector<int> promised =
      curve(served.flags + " --max-load 1.5 --routing full,exact", "expected_blocks");
  EXPECT_GT(promised.at(0), expected[1]);
  EXPECT_EQ(promised.at(1), expected[2]);
}

TEST_F(replay_command, the_limit_on_load_spreads_a_popular_prompt) {
  write_trace(std::vector<id_list>(400, {1, 2}));
  const auto busiest = [&](const std::string& limit) -> double {
    const std::string flags = "--json --workers 4 --routing exact --max-load " + limit;
    return json::parse(run("replay trace.jsonl " + flags).out).at("busiest_load");
  };
  EXPECT_EQ(busiest("4"), 4);
  EXPECT_EQ(busiest("2"), 2);
  EXPECT_EQ(busiest("1"), 1);

  // A shared start of less than a tenth draws no request.
  std::vector<id_list> requests(8, id_list(11));
  for (int first = 1; id_list & ids : requests) std::iota(ids.begin() + 1, ids.end(), first += 100);
  write_trace(requests);
  EXPECT_EQ(busiest("4"), 1);
}

TEST_F(replay_command, takes_a_config_and_draws_the_curve) {
  write_trace({{1, 2}, {1, 3}});
  folder.write("config.json", R"({"model_type": "gpt_oss", "num_hidden_layers": 36,
                                  "num_key_value_heads": 8})");
  const run_result result = run("replay trace.jsonl --model . --cache-dtype fp8 --png out.png");
  EXPECT_TRUE(mentions(result.out, "18 layers of window:128, 2.25 MiB a block"));
  EXPECT_TRUE(mentions(shell("head -c 4 out.png").out, "PNG"));
  EXPECT_TRUE(refuses(2, "replay trace.jsonl --model . --groups full", "drop --groups"));
  EXPECT_TRUE(refuses(2, "replay trace.jsonl --model . --cache-dtype fp7", "--cache-dtype is"));
  EXPECT_TRUE(refuses(2, "replay trace.jsonl --model . --cache 5,1GB --png new.png", "all sizes"));
  folder.write("config.json", R"({"model_type": "rwkv"})");
  EXPECT_TRUE(refuses(1, "replay trace.jsonl --model config.json --png new.png", "\"rwkv\""));
}

TEST_F(replay_command, takes_a_cap_look_ahead_and_local_attention) {
  const std::string line = R"({"input_length": 40, "hash_ids": [1, 2, 3, 4]})";
  folder.write("trace.jsonl", line + "\n" + line);
  const auto hit = [&](const std::string& flags) {
    return curve("trace.jsonl --block-tokens 10 " + flags).at(0);
  };
  EXPECT_EQ(hit(""), 4);
  EXPECT_EQ(hit("--cap"), 3);
  EXPECT_EQ(hit("--cap --look-ahead --groups full,mamba --retention all"), 2);
  // vLLM's retention keeps what the same prompt would need, the block that is looked ahead to too.
  EXPECT_EQ(hit("--cap --look-ahead --groups full,mamba,window:10 --retention vllm"), 2);
  // Alone, local attention needs nothing of a cache at each restart.
  EXPECT_EQ(hit("--groups local:30"), 3 + 4);
  EXPECT_TRUE(mentions(run("replay trace.jsonl").err, "in 2 requests, input_length does not fit"));
}

TEST_F(replay_command, takes_sizes_as_people_type_them) {
  write_trace({{1, 2}, {1, 3}});
  EXPECT_EQ(curve("trace.jsonl --cache '1.5k, 2M,1e3,3 K,1GiB,0.1TB' --entry-size 32MiB",
                  "cache_entries"),
            (std::vector{1'500, 2'000'000, 1'000, 3'000, 32, 2'980}));
  EXPECT_EQ(curve("trace.jsonl --cache 3..60,1k..1M:4", "cache_entries"),
            (std::vector{3, 5, 10, 20, 50, 60, 1'000, 10'000, 100'000, 1'000'000}));
  const std::string table = run("replay trace.jsonl --cache 0,1k").out;
  EXPECT_TRUE(mentions(table, "hit rate") && mentions(table, "0.00%") && mentions(table, "25.00%"));

  const std::vector<std::pair<std::string, std::string>> refusals{
      {"--cache 10,000", "without separators"},
      {"--cache 1.5", "a whole number"},
      {"--cache 5,,6", "got \"\""},
      {"--cache 8GB", "give --entry-size"},
      {"--cache 5k..1k", "a range that rises"},
      {"--cache 1k..1GB", "a range that rises"},
      {"--entry-size 1MB,2MB", "--entry-size has 2 sizes"},
      {"--retention none", "one of vllm, all"},
      {"--routing exact", "need --workers"},
      {"--workers 2 --max-load 0.9", "--max-load is 0.9"},
      {"--cache-dtype fp8", "needs --model"},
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

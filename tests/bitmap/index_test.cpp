// The index of a fleet: worked examples, its limits, seeded changes against a plain search, and
// readers beside a writer.

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <numeric>

#include "bitmap/prompt_case.hpp"
#include "events/streams.hpp"
#include "support/allocation_counter.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using bitmap::attention, bitmap::cache_event, bitmap::hashed_prompt;
using numbers = std::vector<std::uint64_t>;
using change = enum cache_event::kind;

numbers serial(std::uint64_t first, std::uint64_t count) {
  numbers made(count);
  std::iota(made.begin(), made.end(), first);
  return made;
}

bitmap::model full_and_window() {
  return bitmap::model({{attention::full, 16}, {attention::sliding_window, 16, 32}});
}

class index_examples : public backend_test {};
DENSEFOLD_ON_EVERY_BACKEND(index_examples);

TEST_P(index_examples, a_larger_block_takes_the_hash_at_its_end) {
  // Worker 2 is the picture in docs/fold.md. Worker 0 has only the full group, and worker 1
  // nothing.
  bitmap::index fleet(
      bitmap::model(
          {{attention::full, 16}, {attention::sliding_window, 16, 32}, {attention::mamba, 32}}),
      3);
  const numbers hashes = serial(0, 10);
  fleet.add(0, 0, hashes);
  fleet.add(2, 0, serial(0, 9));
  fleet.add(2, 1, numbers{2, 3, 4, 5, 7, 8});
  fleet.add(2, 2, numbers{1, 5, 7});
  EXPECT_EQ(fleet.find_hits(ctx(), {hashes, 160, 159}), (numbers{0, 0, 96}));
  const std::vector<hashed_prompt> prompts{{hashes, 175}, {}, {hashes, 160, 95}};
  numbers hits(9, 7);
  fleet.find_hits_into(ctx(), prompts, hits);
  EXPECT_EQ(hits, (numbers{0, 0, 96, 0, 0, 0, 0, 0, 0}));

  const std::uint64_t on_heap =
      count_heap_allocations([&] { fleet.find_hits_into(ctx(), prompts, hits); });
  EXPECT_EQ(ctx().last_report().costs.allocations, 0);
  EXPECT_TRUE(on_heap == 0 || !GetParam().counts_heap) << on_heap;
  EXPECT_TRUE(fleet.find_hits(ctx(), std::span<const hashed_prompt>()).empty());
}

TEST_P(index_examples, a_batch_of_many_pieces_keeps_its_order) {
  constexpr std::size_t num_workers = 40;
  bitmap::index fleet(bitmap::model({{attention::full, 1}}), num_workers);
  const numbers hashes = serial(0, 9000);
  for (std::size_t worker = 0; worker < num_workers; ++worker) {
    fleet.add(worker, 0, std::span(hashes).first(worker * 7));
  }
  std::vector<hashed_prompt> prompts;
  numbers expected;
  for (std::uint64_t i = 0; i < 24; ++i) {
    prompts.push_back({hashes, hashes.size(), i % 2 == 0 ? UINT64_MAX : i * 9});
    for (std::uint64_t worker = 0; worker < num_workers; ++worker) {
      expected.push_back(std::min(worker * 7, prompts.back().cap_tokens));
    }
  }
  EXPECT_EQ(fleet.find_hits(ctx(), prompts), expected);
}

// With so many workers the CPU takes few lengths at a time, so windows reach across its stretches.
TEST(index_stretches, a_window_of_any_size_reaches_back_to_its_last_hole) {
  context ctx = context::open("cpu");
  constexpr std::size_t num_workers = 8193;
  const numbers workers{0, 1, 2, 63, 64, 4000, 8192};
  const numbers hashes = serial(0, 300);
  for (const std::uint64_t window : {1, 2, 3, 31, 32, 33, 70, 299, 300}) {
    const std::vector<bitmap::group> groups{{attention::sliding_window, 1, window},
                                            {attention::chunked_local, 1, 45},
                                            {attention::full, 2}};
    const bitmap::model served(groups);
    bitmap::index fleet(served, num_workers);
    random_source random(window);
    numbers expected(num_workers);
    // Three workers are in lists, and more in masks.
    for (const std::uint64_t worker : std::span(workers).last(window % 2 == 0 ? 3 : 7)) {
      lost_ranks lost{numbers(300), numbers(300), numbers(150)};
      for (const std::size_t group : {0, 1, 2}) fleet.add(worker, group, hashes);
      for (const std::size_t group : {0, 0, 0, 1, 1, 1, 2}) {
        const std::uint64_t id = random.between(group == 2 ? 50 : 0, 149) * 2 + 1;
        fleet.remove(worker, group, numbers{id});
        lost[group][id / groups[group].block_tokens] = 1;
      }
      expected[worker] = solve(groups, served.options(), {300}, lost).why.hit_tokens;
    }
    EXPECT_EQ(fleet.find_hits(ctx, {hashes, 300}), expected) << "window " << window;
  }
}

TEST(index_changes, events_count_copies_and_plain_calls_do_not) {
  context ctx = context::open("cpu");
  bitmap::index fleet(bitmap::model({{attention::full, 16}}), 1);
  const numbers block{UINT64_MAX};
  const auto hit_after = [&](std::initializer_list<change> kinds) {
    for (const change kind : kinds) fleet.apply(0, std::array{cache_event{kind, 0, block}});
    return fleet.find_hits(ctx, {block, 16})[0];
  };
  EXPECT_EQ(hit_after({change::removed, change::stored, change::stored, change::removed}), 16);
  EXPECT_EQ(hit_after({change::removed}), 0);
  EXPECT_EQ(hit_after({change::stored, change::stored, change::cleared}), 0);
  EXPECT_EQ(hit_after({change::stored, change::removed}), 0);
  fleet.add(0, 0, block);
  fleet.add(0, 0, block);
  EXPECT_EQ(hit_after({change::removed}), 0);
  EXPECT_EQ(hit_after({change::stored, change::stored}), 16);
  fleet.remove(0, 0, block);
  EXPECT_EQ(hit_after({}), 0);
  EXPECT_EQ(fleet.size_bytes(), 0);
}

TEST(index_changes, a_wrong_argument_is_named_and_changes_nothing) {
  context ctx = context::open("cpu", {.max_output_bytes = 1000});
  bitmap::index fleet(full_and_window(), 2);
  const numbers hashes = serial(1, 3);
  for (const std::size_t group : {0, 1}) fleet.add(1, group, hashes);
  const auto refuses = [](std::string_view cause, const std::function<void()>& call) {
    return fails_with<argument_error>({cause}, call);
  };
  EXPECT_TRUE(refuses("no worker 2 among 2", [&] { fleet.add(2, 0, hashes); }));
  EXPECT_TRUE(refuses("no worker 2 among 2", [&] { fleet.clear(2); }));
  EXPECT_TRUE(refuses("no group 2 among 2", [&] { fleet.remove(1, 2, hashes); }));
  EXPECT_TRUE(refuses("no group 5", [&] {
    fleet.apply(1, std::array{cache_event{change::cleared}, cache_event{change::stored, 5}});
  }));
  EXPECT_TRUE(refuses("3 hashes; expected 2", [&] { fleet.find_hits(ctx, {hashes, 47}); }));
  const std::vector<hashed_prompt> prompts{{hashes, 48}, {hashes, 64}};
  EXPECT_TRUE(refuses("prompt 1 has 3 hashes; expected 4", [&] { fleet.find_hits(ctx, prompts); }));
  numbers hits(3);
  EXPECT_TRUE(refuses("3 elements; expected 4", [&] { fleet.find_hits_into(ctx, prompts, hits); }));
  EXPECT_TRUE(refuses("num_workers is 0", [] { bitmap::index(full_and_window(), 0); }));
  EXPECT_TRUE(refuses("hash_tokens is 5", [] { bitmap::index(full_and_window(), 1, {5}); }));
  EXPECT_TRUE(fails_with<limit_error>({"max_output_bytes"},
                                      [&] { fleet.find_hits(ctx, {serial(0, 100), 1600}); }));
  EXPECT_EQ(fleet.find_hits(ctx, prompts[0]), (numbers{0, 48}));
}

TEST(index_memory, follows_the_live_blocks) {
  constexpr std::uint64_t blocks_each = 2000;
  bitmap::index fleet(full_and_window(), 4096);
  for (std::uint64_t worker = 0; worker < 16; ++worker) {
    fleet.add(worker, 0, serial(worker << 32, blocks_each));
  }
  // A block on one worker costs the same however many workers there are.
  const std::uint64_t unshared_bytes = fleet.size_bytes();
  EXPECT_LE(unshared_bytes, 16 * blocks_each * 64);
  for (std::uint64_t worker = 1; worker < 8; ++worker) fleet.add(worker, 0, serial(0, blocks_each));
  EXPECT_GE(fleet.size_bytes(), unshared_bytes + blocks_each * 4096 / 8);

  for (std::uint64_t worker = 1; worker < 16; ++worker) fleet.clear(worker);
  EXPECT_EQ(fleet.num_blocks(0), blocks_each);
  EXPECT_LE(fleet.size_bytes(), blocks_each * 96);
  for (std::uint64_t turn = 0; turn < 50; ++turn) {
    fleet.add(0, 0, serial((turn + 1) * blocks_each, blocks_each));
    fleet.remove(0, 0, serial(turn * blocks_each, blocks_each));
    EXPECT_LE(fleet.size_bytes(), blocks_each * 96);
  }
  fleet.clear(0);
  EXPECT_EQ(fleet.size_bytes(), 0);
}

TEST(index_memory, keeps_to_its_limit_and_never_overstates) {
  context ctx = context::open("cpu");
  bitmap::index fleet(bitmap::model({{attention::full, 1}}), 4096, {.max_bytes = 45'000});
  const numbers hashes = serial(0, 1000);
  for (const std::size_t worker : {0, 1, 2}) fleet.add(worker, 0, hashes);
  const std::uint64_t size_bytes = fleet.size_bytes();
  const auto is_refused = [](const std::function<void()>& call) {
    return fails_with<limit_error>({"45000 bytes", "max_bytes"}, call);
  };
  EXPECT_TRUE(is_refused([&] { fleet.add(3, 0, serial(990, 100)); }));
  EXPECT_TRUE(is_refused([&] { fleet.add(3, 0, hashes); }));
  EXPECT_EQ(fleet.num_blocks(3), 0);
  EXPECT_EQ(fleet.size_bytes(), size_bytes);

  const numbers more = serial(1000, 1000);
  const std::array events{cache_event{change::stored, 0, more},
                          cache_event{change::removed, 0, std::span(hashes).subspan(10)}};
  EXPECT_TRUE(is_refused([&] { fleet.apply(2, events); }));
  fleet.add(3, 0, std::span(hashes).first(3));
  numbers hits = fleet.find_hits(ctx, {hashes, 1000});
  hits.resize(5);
  EXPECT_EQ(hits, (numbers{1000, 1000, 10, 3, 0}));
  EXPECT_LE(fleet.size_bytes(), 45'000);
}

/// An index, and the same as a plain map from which each hit is found by brute force.
class shadowed_index {
 public:
  explicit shadowed_index(std::uint64_t seed)
      : random_(seed),
        groups_(random_groups()),
        served_(groups_, {.rounding = static_cast<bitmap::window_rounding>(seed % 2)}),
        fleet_(served_, random_.pick({1, 2, 7, 33, 64, 65, 130}), {.hash_tokens = 2}) {
    // Some conversations that part from one another. Their hashes are serial, or differ only high
    // up.
    for (std::uint64_t own = 0; own < 3; ++own) {
      numbers hashes = own == 0 ? numbers() : prompts_[0];
      hashes.resize(random_.between(0, std::ssize(hashes)));
      for (std::int64_t left = random_.between(20, 130); left > 0; --left) {
        hashes.push_back((own * 1000 + hashes.size()) << (seed % 3 * 24));
      }
      prompts_.push_back(hashes);
    }
  }

  void change_something() {
    // A few workers are busy, so that blocks pass through every number of holders.
    const std::size_t last = fleet_.num_workers() - 1;
    const std::size_t worker = last - below(random_.one_in(2) ? std::min(last + 1, 5UL) : last + 1);
    if (random_.one_in(30)) {
      fleet_.clear(worker);
      std::erase_if(copies_, [&](const auto& each) { return std::get<0>(each.first) == worker; });
      return;
    }
    const numbers& prompt = prompts_[below(3)];
    const bool adds = !random_.one_in(3);
    const std::size_t end = below(prompt.size()) + 1;
    const std::size_t begin = adds && !random_.one_in(4) ? 0 : end - std::min(end, below(9));
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      if (random_.one_in(adds ? 8 : 2)) continue;
      const bool has_holes = groups_[group].attention != attention::full && random_.one_in(2);
      numbers hashes;
      for (std::size_t i = begin; i < end; ++i) {
        const bool ends_block = (i + 1) * 2 % groups_[group].block_tokens == 0;
        if (ends_block && !(has_holes && random_.one_in(9))) hashes.push_back(prompt[i]);
      }
      change_both(worker, group, hashes, adds);
    }
  }

  /// Returns how many hits are above 0.
  std::size_t compare(context& ctx) {
    std::vector<hashed_prompt> asked;
    numbers expected;
    for (const numbers& hashes : prompts_) {
      const std::uint64_t num_tokens = 2 * hashes.size() + 1 - below(random_.pick({2, 40}));
      asked.push_back({std::span(hashes).first(num_tokens / 2), num_tokens,
                       random_.one_in(2) ? UINT64_MAX : below(num_tokens + 1)});
      for (std::size_t worker = 0; worker < fleet_.num_workers(); ++worker) {
        expected.push_back(plain_hit(worker, asked.back()));
      }
    }
    EXPECT_EQ(fleet_.find_hits(ctx, asked), expected);
    const std::size_t last = fleet_.num_workers() - 1;
    EXPECT_EQ(fleet_.num_blocks(last), std::ranges::count_if(copies_, [&](const auto& each) {
                return std::get<0>(each.first) == last;
              }));
    return expected.size() - std::ranges::count(expected, 0);
  }

 private:
  std::size_t below(std::size_t end) {
    return random_.between(0, static_cast<std::int64_t>(end) - 1);
  }

  std::vector<bitmap::group> random_groups() {
    std::vector<bitmap::group> groups(random_.between(1, 4));
    for (bitmap::group& each : groups) {
      each.attention = static_cast<attention>(below(4));
      each.block_tokens = random_.pick({2, 2, 2, 4, 6});
      if (each.attention == attention::sliding_window) {
        each.window_tokens = 1 + below(random_.pick({6, 30, 300}));
      } else if (each.attention == attention::chunked_local) {
        each.window_tokens = each.block_tokens * (1 + below(9));
      }
      each.look_ahead = each.attention <= attention::sliding_window && random_.one_in(4);
    }
    return groups;
  }

  void change_both(std::size_t worker, std::size_t group, const numbers& hashes, bool adds) {
    const bool is_event = random_.one_in(2);
    if (is_event) {
      const change kind = adds ? change::stored : change::removed;
      fleet_.apply(worker, std::array{cache_event{kind, group, hashes}});
    } else {
      adds ? fleet_.add(worker, group, hashes) : fleet_.remove(worker, group, hashes);
    }
    for (const std::uint64_t hash : hashes) {
      int& count = copies_[{worker, group, hash}];
      count = is_event ? count + (adds ? 1 : -1) : adds ? std::max(count, 1) : 0;
      if (count <= 0) copies_.erase({worker, group, hash});
    }
  }

  std::uint64_t plain_hit(std::size_t worker, const hashed_prompt& asked) const {
    lost_ranks lost(groups_.size());
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      const std::uint64_t block = groups_[group].block_tokens;
      for (std::uint64_t end = block; end <= asked.num_tokens; end += block) {
        lost[group].push_back(copies_.contains({worker, group, asked.hashes[end / 2 - 1]}) ? 0 : 1);
      }
    }
    return solve(groups_, served_.options(), {asked.num_tokens, asked.cap_tokens}, lost)
        .why.hit_tokens;
  }

  random_source random_;
  std::vector<bitmap::group> groups_;
  bitmap::model served_;
  bitmap::index fleet_;
  std::vector<numbers> prompts_;
  std::map<std::tuple<std::size_t, std::size_t, std::uint64_t>, int> copies_;
};

class index_properties : public backend_test {};
DENSEFOLD_ON_EVERY_BACKEND(index_properties);

TEST_P(index_properties, hits_are_those_of_a_plain_search_through_random_changes) {
  std::size_t num_hits = 0;
  for (std::uint64_t seed = 0; seed < 24 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    shadowed_index both(seed);
    for (int round = 0; round < 2; ++round) {
      for (int i = 0; i < 50; ++i) both.change_something();
      num_hits += both.compare(ctx());
    }
  }
  EXPECT_GT(num_hits, 500) << "too few hits to tell anything";
}

// The writer moves workers between states whose hits are 10, 20 and 30 blocks, by way of none. It
// also makes the table grow and shrink. A reader that saw half a change would find another hit.
TEST_P(index_properties, readers_beside_a_writer_see_whole_changes) {
  constexpr std::size_t num_workers = 6;
  bitmap::index fleet(full_and_window(), num_workers);
  const numbers hashes = serial(0, 30);
  const auto move = [&](std::size_t worker, std::size_t num_blocks) {
    const std::span held = std::span(hashes).first(num_blocks);
    fleet.apply(worker,
                std::array{cache_event{change::cleared}, cache_event{change::stored, 0, held},
                           cache_event{change::stored, 1, held.last(2)}});
  };
  for (std::size_t worker = 0; worker < num_workers; ++worker) move(worker, 10);

  constexpr int num_readers = 2;
  std::atomic<std::uint64_t> num_changes = 0;
  const auto read = [&] {
    context own = context::open(GetParam().name, GetParam().options);
    numbers seen;
    for (std::uint64_t i = 0; i < 30 || num_changes < 60; ++i) {
      for (const std::uint64_t hit : fleet.find_hits(own, {hashes, 480})) seen.push_back(hit);
    }
    return seen;
  };
  std::vector<std::future<numbers>> readers(num_readers);
  for (auto& each : readers) each = std::async(std::launch::async, read);
  const auto is_running = [](const std::future<numbers>& reader) {
    return reader.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
  };
  for (std::uint64_t turn = 0; std::ranges::any_of(readers, is_running); turn = ++num_changes) {
    move(turn % num_workers, 10 * (1 + turn / num_workers % 3));
    fleet.add(turn % num_workers, turn % 2, serial(1000 * (turn + 1), turn % 5 * 100));
  }
  for (auto& each : readers) {
    for (const std::uint64_t hit : each.get())
      ASSERT_TRUE(hit == 160 || hit == 320 || hit == 480) << hit;
  }
}

}  // namespace
}  // namespace densefold::test

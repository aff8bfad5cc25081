// Prompts to a model in tokens: worked examples, the faults that engines' users reported, and
// seeded inputs against the rules.

#include <algorithm>
#include <numeric>
#include <random>

#include "bitmap/fold_case.hpp"
#include "bitmap/prompt_case.hpp"
#include "support/allocation_counter.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"
#include "support/guarded_bytes.hpp"

namespace densefold::test {
namespace {

using namespace bitmap;

constexpr group full_16{attention::full, 16};
constexpr group mamba_16{attention::mamba, 16};
constexpr group window_32{attention::sliding_window, 16, 32};

constexpr group looking_ahead(group layers) {
  layers.look_ahead = true;
  return layers;
}

class prompt_examples : public backend_test {
 protected:
  /// `found` has each group's blocks in turn, with spaces between.
  explanation ask(const model& served, std::string found, const prompt& asked) {
    std::erase(found, ' ');
    const bits keys = bits::from_string(found);
    explanation why = explain(ctx(), keys, served, asked);
    EXPECT_EQ(find_hit(ctx(), keys, served, asked), why.hit_tokens);
    return why;
  }

  std::uint64_t hit(std::vector<group> groups, const std::string& found, const prompt& asked,
                    const model_options& options = {}) {
    return ask(model(std::move(groups), options), found, asked).hit_tokens;
  }
};
DENSEFOLD_ON_EVERY_BACKEND(prompt_examples);

TEST_P(prompt_examples, the_picture_in_the_docs) {
  const model hybrid(
      {{.attention = attention::full, .block_tokens = 16},
       {.attention = attention::sliding_window, .block_tokens = 16, .window_tokens = 32},
       {.attention = attention::mamba, .block_tokens = 32}});
  const prompt asked{.num_tokens = 160, .cap_tokens = 159};
  const explanation why = ask(hybrid, "1111111110 0011110110 10110", asked);
  EXPECT_EQ(why.hit_tokens, 96);
  EXPECT_EQ(to_string(why.servable), "00100");
  EXPECT_EQ(why.longest_tokens, (std::vector<std::uint64_t>{128, 96, 128}));
  EXPECT_EQ(why.limiting_group, 1);
  EXPECT_EQ(hybrid.retained(96, 0), (block_range{0, 6}));
  EXPECT_EQ(hybrid.retained(96, 1), (block_range{4, 6}));
  EXPECT_EQ(hybrid.retained(96, 2), (block_range{2, 3}));
}

TEST_P(prompt_examples, sglang_39147_the_hit_is_not_the_least_of_the_longest) {
  const explanation why = ask(model({full_16, mamba_16, mamba_16}), "111 101 110", {48});
  EXPECT_EQ(why.hit_tokens, 16);
  EXPECT_EQ(why.longest_tokens, (std::vector<std::uint64_t>{48, 48, 32}));
}

TEST_P(prompt_examples, vllm_ascend_11131_nor_when_no_length_suits_all) {
  EXPECT_EQ(hit({full_16, mamba_16}, "1110 0001", {64}), 0);
}

TEST_P(prompt_examples, sglang_17061_short_runs_do_not_add_up_across_holes) {
  EXPECT_EQ(hit({full_16, window_32}, "1111 0101", {64}), 0);
}

TEST_P(prompt_examples, vllm_17398_look_ahead_does_not_shorten_a_hit_afterwards) {
  EXPECT_EQ(hit({window_32}, "0011", {64}), 64);
  EXPECT_EQ(hit({looking_ahead(window_32)}, "0011", {64}), 0);
}

TEST_P(prompt_examples, lmcache_5151_the_cap_comes_before_the_maximum) {
  EXPECT_EQ(hit({full_16, mamba_16}, "111 101", {48}), 48);
  EXPECT_EQ(hit({full_16, mamba_16}, "111 101", {48, 47}), 16);
}

TEST_P(prompt_examples, vllm_33270_look_ahead_counts_once) {
  EXPECT_EQ(hit({looking_ahead(full_16), looking_ahead(window_32)}, "1111 1111", {64}), 48);
}

TEST_P(prompt_examples, the_roundings_differ_one_token_past_a_block) {
  const model_options as_vllm{.rounding = window_rounding::vllm};
  const group window_33{attention::sliding_window, 16, 33};
  EXPECT_EQ(hit({window_33}, "0011", {64}, as_vllm), 64);
  EXPECT_EQ(hit({window_33}, "0011", {64}), 0);
  // No block at all would be LMCache's way to say full attention.
  EXPECT_EQ(hit({{attention::sliding_window, 16, 1}}, "0010", {64}, as_vllm), 48);
}

TEST_P(prompt_examples, chunked_local_attention_needs_nothing_at_a_restart) {
  const model local({{attention::chunked_local, 16, 48}});
  EXPECT_EQ(to_string(ask(local, "0001001", {112}).servable), "0011011");
  EXPECT_EQ(local.retained(96, 0), (block_range{6, 6}));
  EXPECT_EQ(local.retained(80, 0), (block_range{3, 5}));
}

TEST_P(prompt_examples, no_group_limits_a_hit_that_the_cap_does) {
  const model served({window_32, full_16});
  EXPECT_EQ(ask(served, "1100 1100", {64}).limiting_group, 1);
  EXPECT_EQ(ask(served, "1100 1100", {64, 47}).limiting_group, std::nullopt);
}

TEST_P(prompt_examples, input_and_hits_may_be_on_the_device_and_warm_calls_allocate_nothing) {
  const memory_kind memory = GetParam().name == "cuda" ? memory_kind::device : memory_kind::shared;
  const model served({full_16, {attention::mamba, 32}});
  const prompt_batch prompts(served, std::array{prompt{70}, prompt{0}, prompt{6'400, 6'399}});
  const bits found = copy_to(ctx(), ~bits(prompts.num_bits()), memory);
  storage there = ctx().allocate(24, memory);
  const std::span on_device(static_cast<std::uint64_t*>(there.data()), 3);
  const std::array<std::function<void()>, 2> calls{
      [&] { find_hits_into(ctx(), found, prompts, on_device, memory); },
      [&] { find_hit(ctx(), prompts.request(found, 0), served, {70}); }};
  for (const auto& call : calls) call();
  for (const auto& call : calls) {
    const std::uint64_t on_heap = count_heap_allocations(call);
    EXPECT_EQ(ctx().last_report().costs.allocations, 0);
    EXPECT_TRUE(on_heap == 0 || !GetParam().counts_heap) << on_heap;
  }
  std::vector<std::uint64_t> hits(3);
  ctx().copy(there.bytes(), {hits.data(), 24});
  EXPECT_EQ(hits, (std::vector<std::uint64_t>{64, 0, 6'368}));
  EXPECT_EQ(explain(ctx(), found, prompts)[2].hit_tokens, 6'368);
}

/// A random model, and some prompts to it.
struct model_case {
  model_case(std::uint64_t seed, std::size_t num_prompts, std::uint64_t most_blocks)
      : random(seed) {
    options.layout = all_layouts.at(seed % 3);
    options.num_ranks = pick({1, 1, 1, 2, 3, 8, 8, 16, 33, 64});
    options.rounding = below(2) == 0 ? window_rounding::vllm : window_rounding::lmcache;
    const std::uint64_t unit = pick({1, 3, 16});
    const bool has_one_size = options.layout == layout::chunk_major || below(3) == 0;
    std::uint64_t least = 1;
    for (std::uint64_t left = pick({1, 2, 2, 3, 4, 8}); left > 0; --left) {
      const bool repeats = !groups.empty() && below(3) == 0;
      const std::uint64_t block = has_one_size ? unit : unit * pick({1, 1, 1, 2, 3, 4, 32});
      groups.push_back(repeats ? groups.back() : make_group(block));
      least = std::lcm(least, groups.back().block_tokens);
    }
    given_alignment = below(3) == 0 ? least * pick({1, 2, 3, 8, 70}) : 0;
    options.alignment_tokens = std::max(least, given_alignment);
    while (cases.size() < num_prompts) {
      prompt asked{below(unit * (below(3) == 0 ? 20 : most_blocks))};
      if (below(2) == 0) asked.cap_tokens = asked.num_tokens - below(below(2) == 0 ? 2 : 200);
      cases.push_back(solve(groups, options, asked, lose_keys(asked.num_tokens)));
    }
  }

  model build() const {
    model_options given = options;
    given.alignment_tokens = given_alignment;
    return model(groups, given);
  }

  std::uint64_t below(std::uint64_t limit) { return random() % limit; }
  std::uint64_t pick(std::initializer_list<std::uint64_t> values) {
    return values.begin()[below(values.size())];
  }

  group make_group(std::uint64_t block) {
    const std::uint64_t span = block * pick({1, 2, 2, 3, 5, 8, 63, 64, 65, 200, 1ULL << 50});
    switch (below(5)) {
      case 0: return {attention::full, block, 0, below(4) == 0};
      case 1: return {attention::mamba, block};
      case 2: return {attention::chunked_local, block, span};
      default:
        return {attention::sliding_window, block, span + pick({0, 1, 2}) - pick({0, block - 1}),
                below(4) == 0};
    }
  }

  /// Misses are rare where they would end the search at once, so that hits are often long.
  lost_ranks lose_keys(std::uint64_t num_tokens) {
    const std::uint64_t cached_tokens = below(3) == 0 ? below(num_tokens + 1) : num_tokens;
    lost_ranks lost;
    for (const group& layers : groups) {
      const std::uint64_t num_blocks = num_tokens / layers.block_tokens;
      const std::uint64_t needed = layers.attention == attention::full
                                       ? num_blocks
                                       : layers.window_tokens / layers.block_tokens;
      const std::uint64_t rarity = 2 + std::min(needed, num_blocks) * pick({1, 2, 5, 1000});
      auto& blocks = lost.emplace_back(num_blocks);
      for (std::uint64_t block = 0; block < num_blocks; ++block) {
        if (below(rarity) == 0) blocks[block] = std::uint64_t{1} << below(options.num_ranks);
        if (block * layers.block_tokens >= cached_tokens) blocks[block] = UINT64_MAX;
      }
    }
    return lost;
  }

  std::mt19937_64 random;
  std::vector<group> groups;
  model_options options;
  std::uint64_t given_alignment = 0;
  std::vector<prompt_case> cases;
};

std::vector<model_case> random_models(std::uint64_t first_seed, std::size_t count,
                                      std::size_t num_prompts, std::uint64_t most_blocks) {
  std::vector<model_case> made;
  while (made.size() < count) made.emplace_back(first_seed + made.size(), num_prompts, most_blocks);
  return made;
}

void expect_same(const explanation& actual, const explanation& expected) {
  EXPECT_EQ(actual.hit_tokens, expected.hit_tokens);
  EXPECT_EQ(to_string(actual.servable), to_string(expected.servable));
  EXPECT_EQ(actual.longest_tokens, expected.longest_tokens);
  EXPECT_EQ(actual.limiting_group, expected.limiting_group);
}

class prompt_properties : public backend_test {
 protected:
  /// At any alignment, in an allocation that ends with the bits.
  void check_alone(const model& served, const prompt_case& each, std::size_t misalignment) {
    std::vector<std::byte> bytes(misalignment + each.found.size_bytes());
    std::copy_n(each.found.data(), each.found.size_bytes(), bytes.data() + misalignment);
    const view found(bytes.data() + misalignment, each.found.size());
    EXPECT_EQ(find_hit(ctx(), found, served, each.asked), each.why.hit_tokens);
    if (misalignment == 1) expect_same(explain(ctx(), found, served, each.asked), each.why);
    for (std::size_t i = 0; i < each.retained.size(); ++i) {
      EXPECT_EQ(served.retained(each.why.hit_tokens, i), each.retained[i]) << "group " << i;
    }
  }

  void check_together(const model& served, const std::vector<prompt_case>& cases) {
    std::vector<prompt> asked(cases.size());
    std::ranges::transform(cases, asked.begin(), &prompt_case::asked);
    const prompt_batch prompts(served, asked);
    bits found = ~bits(prompts.num_bits());
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const view own = cases[i].found;
      std::copy_n(own.data(), own.size_bytes(), prompts.request(found, i).data());
    }

    guarded_bytes hit_bytes(cases.size() * sizeof(std::uint64_t));
    const std::span hits(reinterpret_cast<std::uint64_t*>(hit_bytes.bytes().data()), cases.size());
    find_hits_into(ctx(), found, prompts, hits);
    const std::vector<explanation> reasons = explain(ctx(), found, prompts);
    ASSERT_EQ(reasons.size(), cases.size());
    for (std::size_t i = 0; i < cases.size() && !HasFailure(); ++i) {
      EXPECT_EQ(hits[i], cases[i].why.hit_tokens) << "prompt " << i;
      expect_same(reasons[i], cases[i].why);
    }
  }

  void check_all(const std::vector<model_case>& models) {
    for (std::size_t i = 0; i < models.size() && !HasFailure(); ++i) {
      SCOPED_TRACE(::testing::Message() << "model " << i);
      const model served = models[i].build();
      const std::vector<prompt_case>& cases = models[i].cases;
      for (std::size_t j = 0; j < std::min<std::size_t>(cases.size(), 2); ++j) {
        check_alone(served, cases[j], (i + j) % 8);
      }
      check_together(served, cases);
    }
  }
};
DENSEFOLD_ON_EVERY_BACKEND(prompt_properties);

TEST_P(prompt_properties, short_prompts) {
  static const std::vector models = random_models(0, 240, 6, 150);
  check_all(models);
}

TEST_P(prompt_properties, long_prompts) {
  static const std::vector models = random_models(1'000, 60, 3, 2'000);
  check_all(models);
}

TEST_P(prompt_properties, batches_of_none_and_of_enough_for_several_threads) {
  static const std::vector empty = random_models(2'000, 3, 0, 1);
  static const std::vector large = random_models(2'002, 1, 2'100, 30);
  check_all(empty);
  check_all(large);
}

TEST(prompt_model, positions_are_those_of_the_layout) {
  const std::vector<group> groups{full_16, {attention::mamba, 48}, window_32};
  // 100 tokens are 6, 2 and 6 whole blocks.
  const model grouped(groups, {.num_ranks = 3});
  EXPECT_EQ(grouped.options().alignment_tokens, 48);
  EXPECT_EQ(grouped.num_bits(100), 42);
  EXPECT_EQ(grouped.position(100, 2, 4, 1), (6 + 2 + 4) * 3 + 1);
  const model rows(groups, {.num_ranks = 3, .layout = layout::rows});
  EXPECT_EQ(rows.num_bits(100), 72);
  EXPECT_EQ(rows.position(100, 2, 4, 1), (2 * 3 + 1) * 8 + 4);
  const model mixed({full_16, window_32}, {.num_ranks = 3, .layout = layout::chunk_major});
  EXPECT_EQ(mixed.position(100, 1, 4, 2), (4 * 2 + 1) * 3 + 2);
}

TEST(prompt_model, a_broken_rule_is_named) {
  const auto refuses = [](const group& second, const model_options& options, const char* phrase) {
    return fails_with<argument_error>({phrase}, [&] { model({full_16, second}, options); });
  };
  EXPECT_TRUE(refuses({attention::full}, {}, "group 1 has block_tokens 0"));
  EXPECT_TRUE(refuses({attention::sliding_window, 16}, {}, "group 1 has window_tokens 0"));
  EXPECT_TRUE(refuses({attention::full, 16, 64}, {}, "group 1 has window_tokens 64"));
  EXPECT_TRUE(refuses({attention::chunked_local, 16, 40}, {}, "multiple of its block of 16"));
  EXPECT_TRUE(refuses(looking_ahead(mamba_16), {}, "group 1 has look_ahead"));
  EXPECT_TRUE(refuses({attention::chunked_local, 16, 32, true}, {}, "group 1 has look_ahead"));
  EXPECT_TRUE(refuses({attention::mamba, 24}, {.alignment_tokens = 24}, "multiple of 48"));
  EXPECT_TRUE(refuses({attention::mamba, 32}, {.layout = layout::chunk_major}, "16 and 32"));
  EXPECT_TRUE(refuses(mamba_16, {.num_ranks = 0}, "num_ranks is 0"));
  EXPECT_TRUE(fails_with<argument_error>({"no groups"}, [] { model({}, {}); }));
  EXPECT_TRUE(fails_with<limit_error>({"alignment", "2^60"},
                                      [] { model({full_16, {attention::mamba, max_bits - 1}}); }));
}

TEST(prompt_model, so_is_a_wrong_argument) {
  context ctx = context::open("reference");
  const model served({full_16, window_32}, {.num_ranks = 64});
  const prompt_batch prompts(served, std::array{prompt{16}});
  std::array<std::uint64_t, 2> words{};
  const view found(words.data(), 128);
  const auto refuses = [](const char* phrase, const std::function<void()>& call) {
    return fails_with<argument_error>({phrase}, call);
  };
  EXPECT_TRUE(refuses("128 bits; expected 256", [&] { find_hit(ctx, found, served, {32}); }));
  EXPECT_TRUE(refuses("128 bits; expected 0", [&] { explain(ctx, found, served, {15}); }));
  EXPECT_TRUE(refuses("0 bits; expected 128", [&] { find_hits(ctx, {}, prompts); }));
  EXPECT_TRUE(refuses("hits has 0", [&] { find_hits_into(ctx, found, prompts, {}); }));
  EXPECT_TRUE(refuses("overlaps", [&] { find_hits_into(ctx, found, prompts, {&words[1], 1}); }));
  EXPECT_TRUE(refuses("no request 1", [&] { prompts.request(found, 1); }));
  EXPECT_TRUE(refuses("multiple of the alignment, 16", [&] { served.retained(20, 0); }));
  EXPECT_TRUE(refuses("no group 2", [&] { served.retained(16, 2); }));
  EXPECT_TRUE(refuses("of 1 whole blocks", [&] { served.position(31, 0, 1); }));
  for (const std::uint64_t huge : {max_bits, UINT64_MAX}) {
    EXPECT_TRUE(fails_with<limit_error>({"2^60"}, [&] { find_hit(ctx, {}, served, {huge}); }));
  }
}

}  // namespace
}  // namespace densefold::test

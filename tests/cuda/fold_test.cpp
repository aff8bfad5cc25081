// Folds where the GPU divides them: at the edges of pieces, tiles and segments.

#include <algorithm>
#include <array>

#include "densefold/bitmap.hpp"
#include "events/streams.hpp"
#include "support/backends.hpp"

namespace densefold::test {
namespace {

using namespace bitmap;

constexpr std::array all_layouts{layout::chunk_major, layout::group_major, layout::rows};

/// All found, but for up to six keys.
bits sparse_misses(random_source& random, const shape& request) {
  bits found = ~bits(num_bits(request));
  for (std::int64_t left = random.between(0, 6); left > 0 && found.size() != 0; --left) {
    found.clear(random.between(0, static_cast<std::int64_t>(found.size()) - 1));
  }
  return found;
}

using gpu_fold = backend_test;
DENSEFOLD_ON_EVERY_BACKEND(gpu_fold);

TEST_P(gpu_fold, windows_reach_across_tiles_and_segments_on_the_device) {
  context reference = context::open("reference");
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    random_source random(seed);
    shape request{.num_ranks = random.pick<std::uint64_t>({1, 1, 2, 3, 8, 8, 35, 70}),
                  .layout = all_layouts.at(seed % 3)};
    request.windows.resize(random.pick({1, 2, 3, 8}));
    const auto most =
        static_cast<std::int64_t>(200'000 / request.num_ranks / request.windows.size());
    const std::int64_t chunks =
        std::max<std::int64_t>(random.between(1, most) / 128 * 128 + random.between(-1, 1), 1);
    request.num_chunks = chunks;
    for (std::int64_t& window : request.windows) {
      window = random.one_in(8) ? full_attention
                                : random.between(1, random.pick<std::int64_t>({3, 70, chunks}));
    }
    SCOPED_TRACE(seed);
    const bits found = sparse_misses(random, request);
    const bits resident = copy_to(ctx(), found, memory_kind::device);

    const fold_result expected = fold_unfold(reference, found, request);
    const fold_result actual = fold_unfold(ctx(), resident, request);
    EXPECT_EQ(actual.hit, expected.hit);
    EXPECT_TRUE(copy_to(ctx(), actual.retained, memory_kind::host) == expected.retained);
    EXPECT_TRUE(fold(ctx(), resident, request, memory_kind::host) ==
                fold(reference, found, request));

    // This budget has the request taken in stretches.
    context small = context::open("cuda", {.budget_bytes = 12'000});
    const fold_result stretched =
        fold_unfold(small, seed % 2 == 0 ? found : resident, request, memory_kind::host);
    EXPECT_EQ(stretched.hit, expected.hit);
    EXPECT_TRUE(stretched.retained == expected.retained);
    EXPECT_TRUE(fold(small, found, request) == fold(reference, found, request));
  }
}

TEST_P(gpu_fold, a_miss_reaches_over_more_segments_than_a_warp_resolves_at_once) {
  for (const std::int64_t window : {19'994, 19'995}) {
    const shape request{20'000, 64, {window}};
    bits found = ~bits(num_bits(request));
    found.clear(5 * 64 + 17);
    EXPECT_EQ(fold_unfold(ctx(), found, request).hit, window == 19'994 ? 20'000 : 5);
  }
}

TEST_P(gpu_fold, a_batch_mixes_empty_short_and_long_requests_on_the_device) {
  context reference = context::open("reference");
  random_source random(1);
  std::vector<std::uint64_t> lengths(70);
  for (std::uint64_t& length : lengths) length = random.between(0, random.pick({0, 40, 3000}));
  for (const layout order : all_layouts) {
    const bitmap::request_batch requests(lengths, 8, {full_attention, 2, 600}, order);
    bits found = ~bits(requests.num_bits());
    for (int i = 0; i < 100; ++i) found.clear(random.between(0, found.size() - 1));
    const batch_result expected = fold_unfold(reference, found, requests);
    const batch_result actual =
        fold_unfold(ctx(), copy_to(ctx(), found, memory_kind::device), requests);
    EXPECT_EQ(actual.hits, expected.hits);
    EXPECT_TRUE(copy_to(ctx(), actual.retained, memory_kind::host) == expected.retained);
    EXPECT_EQ(ctx().last_report().costs.launches, 3);
    EXPECT_EQ(ctx().last_report().costs.to_host.bytes, lengths.size() * sizeof(std::uint64_t));

    context small = context::open("cuda", {.budget_bytes = 12'000});
    const batch_result halved = fold_unfold(small, found, requests);
    EXPECT_EQ(halved.hits, expected.hits);
    EXPECT_TRUE(halved.retained == expected.retained);
  }
}

TEST_P(gpu_fold, a_hit_may_end_in_any_tile_of_a_request_in_a_large_batch) {
  random_source random(2);
  std::vector<std::uint64_t> lengths(1024, 0);
  std::fill_n(lengths.begin(), 40, 4200);
  const bitmap::request_batch requests(lengths, 16, {full_attention, 1, 130, 700});
  bits found = ~bits(requests.num_bits());
  for (std::size_t i = 0; i < 40; ++i) {
    const auto lose = [&](std::int64_t group, std::int64_t chunk) {
      requests.request(found, i).clear((chunk * 4 + group) * 16);
    };
    const std::int64_t end = random.between(1000, 4199);
    lose(0, end);
    for (const int group : {1, 2, 3}) {
      lose(group, end - random.between(1, random.pick({2, 140, 900})));
    }
  }
  context reference = context::open("reference");
  const batch_result expected = fold_unfold(reference, found, requests);
  const batch_result actual = fold_unfold(ctx(), found, requests);
  EXPECT_EQ(actual.hits, expected.hits);
  EXPECT_TRUE(actual.retained == expected.retained);
}

TEST_P(gpu_fold, prompts_take_two_launches_and_their_windows_cross_segments) {
  context reference = context::open("reference");
  random_source random(3);
  const model served({{attention::full, 16, 0, true},
                      {attention::sliding_window, 16, 5'000},
                      {attention::chunked_local, 32, 8'192}},
                     {.num_ranks = 3});
  std::vector<prompt> asked(12);
  for (prompt& each : asked) each.num_tokens = random.between(0, random.pick({40, 150'000}));
  const prompt_batch prompts(served, asked);
  bits found = ~bits(prompts.num_bits());
  for (int i = 0; i < 30; ++i) found.clear(random.between(0, found.size() - 1));
  const bits resident = copy_to(ctx(), found, memory_kind::device);
  EXPECT_EQ(find_hits(ctx(), resident, prompts), find_hits(reference, found, prompts));
  EXPECT_EQ(ctx().last_report().costs.launches, 2);
  const std::vector<explanation> expected = explain(reference, found, prompts);
  context small = context::open("cuda", {.budget_bytes = 8'000});
  for (context* gpu : {&ctx(), &small}) {
    const std::vector<explanation> actual =
        explain(*gpu, gpu == &small ? found : resident, prompts);
    for (std::size_t i = 0; i < asked.size(); ++i) {
      EXPECT_TRUE(actual[i].servable == expected[i].servable) << i;
    }
  }
}

TEST_P(gpu_fold, a_fleet_takes_one_launch_and_is_cut_to_fit_a_budget) {
  random_source random(4);
  bitmap::index fleet(model({{attention::full, 16}, {attention::sliding_window, 16, 900}}), 100);
  std::vector<std::uint64_t> hashes(400);
  for (std::uint64_t& each : hashes) each = random.between(0, INT64_MAX - 1);
  for (std::size_t worker = 0; worker < 100; ++worker) {
    for (const std::size_t group : {0, 1}) fleet.add(worker, group, hashes);
    for (const std::size_t group : {0, 1, 1, 1}) {
      fleet.remove(worker, group, std::span(hashes).subspan(random.between(0, 399), 1));
    }
  }
  // The longest prompt has more masks than the small budget has room for.
  std::vector<hashed_prompt> prompts;
  for (const std::uint64_t cap : {500, 0, 6'400, 900, 1'000}) {
    prompts.push_back({hashes, 6'400, cap});
  }
  context reference = context::open("reference");
  const std::vector<std::uint64_t> expected = fleet.find_hits(reference, prompts);
  EXPECT_EQ(fleet.find_hits(ctx(), prompts), expected);
  EXPECT_EQ(ctx().last_report().costs.launches, 1);
  context small = context::open("cuda", {.budget_bytes = 8'000});
  EXPECT_EQ(fleet.find_hits(small, prompts), expected);
  EXPECT_GT(small.last_report().costs.launches, 1);
}

}  // namespace
}  // namespace densefold::test

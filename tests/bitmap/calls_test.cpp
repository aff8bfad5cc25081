// What the fold's calls promise besides their answers: owners, memory, refusals and allocations.

#include <algorithm>

#include "bitmap/fold_case.hpp"
#include "support/allocation_counter.hpp"
#include "support/backends.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using namespace bitmap;

/// The worked example, with every key doubled for a second rank.
class fold_calls : public backend_test {
 protected:
  static bits keys(const std::array<std::string, 2>& groups, const shape& request) {
    return make_bits(request, [&](key at) { return groups.at(at.group)[at.chunk] == '1'; });
  }

  std::vector<bits> found_rows(memory_kind memory) {
    std::vector<bits> rows;
    for (const char* row : {"11110", "11110", "00111", "00111"}) {
      rows.push_back(copy_to(ctx(), bits::from_string(row), memory));
    }
    return rows;
  }

  std::string text_of(view source) { return to_string(copy_to(ctx(), source, memory_kind::host)); }

  std::string text_of(const std::vector<bits>& rows) {
    std::string text;
    for (const bits& row : rows) text += text_of(row) + " ";
    return text;
  }

  static std::vector<memory_kind> memory_kinds() {
    if (GetParam().name != "cuda") return {memory_kind::host, memory_kind::shared};
    return {memory_kind::host, memory_kind::pinned, memory_kind::device};
  }

  const shape request{5, 2, {full_attention, 2}};
  const shape as_rows{5, 2, {full_attention, 2}, layout::rows};
  const bits found = keys({"11110", "00111"}, request);
  const std::string retained = to_string(keys({"11110", "00110"}, request));
  const std::string retained_rows = "11110 11110 00110 00110 ";
};
DENSEFOLD_ON_EVERY_BACKEND(fold_calls);

TEST_P(fold_calls, an_output_lives_with_the_input_or_where_the_caller_says) {
  for (const memory_kind from : memory_kinds()) {
    const bits input = copy_to(ctx(), found, from);
    EXPECT_EQ(fold_unfold(ctx(), input, request).retained.memory(), from);
    EXPECT_EQ(fold(ctx(), input, request).memory(), from);
    for (const memory_kind to : memory_kinds()) {
      SCOPED_TRACE(::testing::Message() << to_string(from) << " to " << to_string(to));
      const fold_result result = fold_unfold(ctx(), input, request, to);
      const bits servable = fold(ctx(), input, request, to);
      const bits unfolded = unfold(ctx(), 4, request, to);
      EXPECT_EQ(result.hit, 4);
      EXPECT_EQ(highest_set_bit(ctx(), servable), 3);
      EXPECT_EQ(text_of(result.retained), retained);
      EXPECT_EQ(text_of(servable), "00010");
      EXPECT_EQ(text_of(unfolded), retained);
      EXPECT_TRUE(result.retained.memory() == to && servable.memory() == to &&
                  unfolded.memory() == to);
    }
  }
}

TEST_P(fold_calls, so_do_separate_rows) {
  for (const memory_kind from : memory_kinds()) {
    const std::vector<bits> owners = found_rows(from);
    const std::vector<view> rows(owners.begin(), owners.end());
    EXPECT_EQ(fold_unfold(ctx(), rows, as_rows).retained.back().memory(), from);
    EXPECT_EQ(fold(ctx(), rows, as_rows).memory(), from);
    for (const memory_kind to : memory_kinds()) {
      SCOPED_TRACE(::testing::Message() << to_string(from) << " to " << to_string(to));
      const rows_result result = fold_unfold(ctx(), rows, as_rows, to);
      EXPECT_EQ(result.hit, 4);
      EXPECT_EQ(result.retained.back().memory(), to);
      EXPECT_EQ(text_of(result.retained), retained_rows);
      EXPECT_EQ(text_of(fold(ctx(), rows, as_rows, to)), "00010");
      EXPECT_EQ(text_of(unfold_rows(ctx(), 4, as_rows, to)), retained_rows);
    }
  }
}

TEST_P(fold_calls, each_row_may_live_in_its_own_kind_of_memory) {
  std::vector<bits> inputs = found_rows(memory_kind::host);
  std::vector<bits> outputs = found_rows(memory_kind::host);
  inputs[1] = copy_to(ctx(), inputs[1], memory_kinds().back());
  outputs[2] = copy_to(ctx(), outputs[2], memory_kinds().back());
  EXPECT_EQ(fold_unfold_into(ctx(), std::vector<view>(inputs.begin(), inputs.end()), as_rows,
                             std::vector<mutable_view>(outputs.begin(), outputs.end())),
            4);
  EXPECT_EQ(text_of(outputs), retained_rows);
}

TEST_P(fold_calls, so_does_a_batch) {
  const request_batch requests(std::array<std::uint64_t, 3>{0, 5, 1}, 2, request.windows);
  ASSERT_EQ(requests.num_bits(), 128);
  bits whole(128);
  for (const std::uint64_t index : found.indices()) requests.request(whole, 1).set(index);
  requests.request(whole, 2).set_range(0, 4);
  const std::vector<std::uint64_t> hits = {0, 4, 1};

  for (const memory_kind memory : memory_kinds()) {
    const bits input = copy_to(ctx(), whole, memory);
    batch_result result = fold_unfold(ctx(), input, requests);
    EXPECT_EQ(result.hits, hits);
    EXPECT_EQ(result.retained.memory(), memory);
    EXPECT_EQ(text_of(requests.request(result.retained, 1)), retained);

    storage there = ctx().allocate(24, memory);
    fold_unfold_into(ctx(), input, requests, result.retained,
                     {static_cast<std::uint64_t*>(there.data()), 3}, memory);
    std::vector<std::uint64_t> fetched(3);
    ctx().copy(there.bytes(), {fetched.data(), 24});
    EXPECT_EQ(fetched, hits);
  }
}

TEST_P(fold_calls, warm_into_calls_allocate_nothing) {
  for (const layout order : all_layouts) {
    const shape model{1'000, 3, {full_attention, 4, 100}, order};
    const request_batch requests(std::vector<std::uint64_t>(3'000, 14), 3, model.windows, order);
    const bits input = ~bits(num_bits(model));
    const bits inputs = ~bits(requests.num_bits());
    bits output(input.size());
    bits outputs(inputs.size());
    bits servable(model.num_chunks);
    std::vector<std::uint64_t> hits(requests.num_requests());
    const std::vector<bits> row_owners = found_rows(memory_kind::host);
    std::vector<bits> kept_owners = found_rows(memory_kind::host);
    const std::vector<view> rows(row_owners.begin(), row_owners.end());
    const std::vector<mutable_view> kept(kept_owners.rbegin(), kept_owners.rend());

    const std::vector<std::function<void()>> calls = {
        [&] { fold_unfold_into(ctx(), input, model, output); },
        [&] { fold_into(ctx(), input, model, servable); },
        [&] { highest_set_bit(ctx(), servable); },
        [&] { unfold_into(ctx(), 500, model, output); },
        [&] { fold_unfold_into(ctx(), rows, as_rows, kept); },
        [&] { fold_unfold_into(ctx(), inputs, requests, outputs, hits); }};
    for (const auto& call : calls) call();
    for (std::size_t i = 0; i < calls.size(); ++i) {
      const std::uint64_t on_heap = count_heap_allocations(calls[i]);
      EXPECT_EQ(ctx().last_report().costs.allocations, 0) << "call " << i;
      EXPECT_TRUE(on_heap == 0 || !GetParam().counts_heap) << "call " << i << ": " << on_heap;
    }
  }
}

// Refusals come before any backend is reached.
class fold_refusals : public ::testing::Test {
 protected:
  context ctx = context::open("reference", {.max_output_bytes = 1'000});
  const shape request{10, 3, {full_attention, 2}};
  const shape as_rows{10, 1, {full_attention, 2}, layout::rows};
  bits found{60};
  bits output{60};
  alignas(8) std::array<std::byte, 64> bytes{};
};

TEST_F(fold_refusals, a_wrong_size_is_named_with_the_right_one) {
  bits wrong(59);
  EXPECT_TRUE(fails_with<argument_error>({"fold_unfold: found has 59 bits", "60"},
                                         [&] { fold_unfold(ctx, wrong, request); }));
  EXPECT_TRUE(
      fails_with<argument_error>({"fold: found has 59", "60"}, [&] { fold(ctx, wrong, request); }));
  EXPECT_TRUE(fails_with<argument_error>({"retained has 59", "60"},
                                         [&] { fold_unfold_into(ctx, found, request, wrong); }));
  EXPECT_TRUE(fails_with<argument_error>({"servable has 59", "10"},
                                         [&] { fold_into(ctx, found, request, wrong); }));
  EXPECT_TRUE(fails_with<argument_error>({"unfold: retained has 59", "60"},
                                         [&] { unfold_into(ctx, 1, request, wrong); }));
  EXPECT_TRUE(
      fails_with<argument_error>({"found has 20", "32"}, [&] { fold(ctx, bits(20), as_rows); }));
  EXPECT_TRUE(fails_with<argument_error>({"null"}, [&] { fold(ctx, view(nullptr, 60), request); }));
}

TEST_F(fold_refusals, a_shape_needs_a_group_and_a_rank) {
  EXPECT_TRUE(fails_with<argument_error>({"num_ranks is 0"}, [&] { unfold(ctx, 0, {1, 0, {1}}); }));
  EXPECT_TRUE(fails_with<argument_error>({"no windows"}, [&] { unfold(ctx, 0, {1, 1, {}}); }));
  EXPECT_TRUE(
      fails_with<argument_error>({"batch", "no windows"}, [] { request_batch({}, 1, {}); }));
}

TEST_F(fold_refusals, sizes_that_would_overflow) {
  constexpr std::uint64_t half = std::uint64_t{1} << 63;
  for (const shape& huge : {shape{half, 1, {1, 1}}, shape{0, half, {1, 1}},
                            shape{UINT64_MAX, 1, {1}, layout::rows}, shape{max_bits, 16, {1}}}) {
    EXPECT_TRUE(fails_with<limit_error>({"2^60"}, [&] { fold_unfold(ctx, view(), huge); }));
    EXPECT_TRUE(fails_with<limit_error>({"2^60"}, [&] { unfold(ctx, 0, huge); }));
  }
  EXPECT_TRUE(
      fails_with<limit_error>({"2^60"}, [] { request_batch(std::vector(16, max_bits), 1, {1}); }));
  EXPECT_TRUE(fails_with<limit_error>(
      {"2^60"}, [&] { highest_set_bit(ctx, view(bytes.data(), UINT64_MAX)); }));
}

TEST_F(fold_refusals, an_output_past_the_limit_is_not_allocated) {
  EXPECT_EQ(unfold(ctx, 0, {8'000, 1, {1}}).size_bytes(), 1'000);
  EXPECT_TRUE(fails_with<limit_error>({"1001 bytes", "1000", "raise max_output_bytes"},
                                      [&] { unfold(ctx, 0, {8'001, 1, {1}}); }));
  EXPECT_TRUE(fails_with<limit_error>({"max_output_bytes"},
                                      [&] { fold_unfold(ctx, bits(8'001), {8'001, 1, {1}}); }));
  EXPECT_TRUE(fails_with<limit_error>(
      {"max_output_bytes"}, [&] { unfold_rows(ctx, 0, {0, max_bits, {1}, layout::rows}); }));
  EXPECT_EQ(ctx.last_report().costs.allocations, 0);
}

TEST_F(fold_refusals, an_output_may_touch_an_input_but_not_overlap_it) {
  const view input(&bytes[8], 60);
  const auto fused_at = [&](int at) { fold_unfold_into(ctx, input, request, {&bytes[at], 60}); };
  for (const int at : {1, 8, 15}) {
    EXPECT_TRUE(fails_with<argument_error>({"retained overlaps found"}, [&] { fused_at(at); }));
  }
  for (const int at : {0, 16}) EXPECT_NO_THROW(fused_at(at));
  EXPECT_TRUE(fails_with<argument_error>({"servable overlaps found"},
                                         [&] { fold_into(ctx, input, request, {&bytes[7], 10}); }));
}

TEST_F(fold_refusals, separate_rows) {
  const auto row = [&](int at) { return mutable_view(&bytes[at], 10); };
  const std::vector<view> rows = {row(2), row(6)};
  const auto fused_at = [&](int first, int second) {
    fold_unfold_into(ctx, rows, as_rows, std::vector{row(first), row(second)});
  };
  EXPECT_NO_THROW(fused_at(8, 4));
  EXPECT_NO_THROW(fused_at(0, 4));
  EXPECT_TRUE(fails_with<argument_error>({"overlaps found"}, [&] { fused_at(9, 1); }));
  EXPECT_TRUE(fails_with<argument_error>({"overlaps found"}, [&] { fused_at(0, 7); }));
  EXPECT_TRUE(fails_with<argument_error>({"overlaps another"}, [&] { fused_at(11, 10); }));
  EXPECT_TRUE(fails_with<argument_error>({"layout::rows"}, [&] { fold(ctx, rows, request); }));
  EXPECT_TRUE(fails_with<argument_error>({"found has 1 rows", "expected 2"},
                                         [&] { fold(ctx, std::span(rows).first(1), as_rows); }));
  EXPECT_TRUE(fails_with<argument_error>({"row 1 of found has 60 bits", "10"}, [&] {
    fold(ctx, std::vector<view>{row(0), found}, as_rows);
  }));
}

TEST_F(fold_refusals, batches) {
  const request_batch requests(std::array<std::uint64_t, 2>{3, 4}, 1, {2});
  std::array<std::uint64_t, 6> words{};
  const auto fused = [&](view input, int retained_at, int hits_at, std::size_t num_hits) {
    fold_unfold_into(ctx, input, requests, {&words[retained_at], 128}, {&words[hits_at], num_hits});
  };
  const view input(words.data(), 128);
  EXPECT_NO_THROW(fused(input, 2, 4, 2));
  EXPECT_TRUE(fails_with<argument_error>({"found has 60", "128"}, [&] { fused(found, 2, 4, 2); }));
  EXPECT_TRUE(fails_with<argument_error>({"hits has 1", "2"}, [&] { fused(input, 2, 4, 1); }));
  EXPECT_TRUE(fails_with<argument_error>({"retained overlaps"}, [&] { fused(input, 1, 4, 2); }));
  EXPECT_TRUE(fails_with<argument_error>({"hits overlaps found"}, [&] { fused(input, 4, 1, 2); }));
  EXPECT_TRUE(fails_with<argument_error>({"hits overlaps ret"}, [&] { fused(input, 2, 3, 2); }));
  EXPECT_TRUE(
      fails_with<argument_error>({"multiple of 8"}, [&] { fused(view(&bytes[4], 128), 2, 4, 2); }));
  EXPECT_TRUE(fails_with<argument_error>({"no request 2"}, [&] { requests.request(input, 2); }));
}

}  // namespace
}  // namespace densefold::test

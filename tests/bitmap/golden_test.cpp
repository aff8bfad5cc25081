// The outputs of LMCache's own kernels, and inputs that other tools got wrong.

#include <fstream>
#include <nlohmann/json.hpp>

#include "bitmap/fold_case.hpp"
#include "support/backends.hpp"
#include "support/data.hpp"

namespace densefold::test {
namespace {

using namespace bitmap;

constexpr const char* cases_file = "fold/cases.jsonl";

bits from_hex(const std::string& hex, std::uint64_t size) {
  bits result(size);
  EXPECT_EQ(hex.size(), 2 * result.size_bytes());
  for (std::size_t i = 0; i < result.size_bytes(); ++i) {
    mutable_view(result).data()[i] = std::byte(std::stoi(hex.substr(2 * i, 2), nullptr, 16));
  }
  return result;
}

std::vector<fold_case> read_cases() {
  std::vector<fold_case> cases;
  std::ifstream file(data_path(cases_file));
  for (std::string line; std::getline(file, line);) {
    const auto fields = nlohmann::json::parse(line);
    const std::string order = fields.at("layout");
    const shape request{fields.at("num_chunks"), fields.at("num_ranks"), fields.at("windows"),
                        order == "rows"          ? layout::rows
                        : order == "group_major" ? layout::group_major
                                                 : layout::chunk_major};
    cases.push_back({.request = request,
                     .found = from_hex(fields.at("found_hex"), num_bits(request)),
                     .servable = from_hex(fields.at("servable_hex"), request.num_chunks),
                     .hit = fields.at("hit"),
                     .retained = from_hex(fields.at("retain_hex"), num_bits(request))});
  }
  return cases;
}

const std::vector<fold_case>& lmcache_cases() {
  static const std::vector<fold_case> cases = read_cases();
  return cases;
}

TEST(fold_oracle, agrees_with_lmcache) {
  if (!has_data(cases_file)) return;
  for (const fold_case& expected : lmcache_cases()) {
    const fold_case solved = solve(expected.request, ~~expected.found);
    EXPECT_TRUE(solved.servable == expected.servable && solved.hit == expected.hit &&
                solved.retained == expected.retained)
        << describe(expected.request);
  }
}

class fold_golden : public backend_test {
 protected:
  /// Of groups of one rank, in every layout.
  void expect_hit(const std::vector<std::string>& groups, const std::vector<std::int64_t>& windows,
                  std::uint64_t hit) {
    for (const layout order : all_layouts) {
      const shape request{groups[0].size(), 1, windows, order};
      const bits found =
          make_bits(request, [&](key at) { return groups[at.group][at.chunk] == '1'; });
      EXPECT_EQ(fold_unfold(ctx(), found, request).hit, hit) << describe(request);
      EXPECT_EQ(highest_set_bit(ctx(), fold(ctx(), found, request)) + 1, hit) << describe(request);
    }
  }
};
DENSEFOLD_ON_EVERY_BACKEND(fold_golden);

TEST_P(fold_golden, lmcache_cases) {
  if (!has_data(cases_file)) return;
  ASSERT_EQ(lmcache_cases().size(), 405);
  for (const fold_case& each : lmcache_cases()) {
    check_every_call(ctx(), each);
    if (HasFailure()) return;
  }
}

TEST_P(fold_golden, the_worked_example) {
  const shape request{5, 1, {full_attention, 2}, layout::group_major};
  const bits found = bits::from_string("1111000111");
  EXPECT_EQ(to_string(fold(ctx(), found, request)), "00010");
  const auto [hit, retained] = fold_unfold(ctx(), found, request);
  EXPECT_EQ(hit, 4);
  EXPECT_EQ(to_string(retained), "1111000110");
  EXPECT_EQ(to_string(unfold(ctx(), 2, request)), "1100011000");
  EXPECT_EQ(to_string(unfold(ctx(), UINT64_MAX, request)), "1111100011");
}

// sgl-project/sglang#39147 and vllm-project/vllm-ascend#11131.
TEST_P(fold_golden, the_hit_is_not_the_least_of_each_groups_longest) {
  expect_hit({"111", "101", "110"}, {-1, 1, 1}, 1);
  expect_hit({"1110", "0001"}, {-1, 1}, 0);
}

// sgl-project/sglang#17061.
TEST_P(fold_golden, short_runs_do_not_add_up_across_holes) {
  expect_hit({"1111", "0101"}, {-1, 2}, 0);
}

}  // namespace
}  // namespace densefold::test

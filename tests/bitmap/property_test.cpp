// Seeded inputs against the definition.

#include <algorithm>
#include <random>

#include "bitmap/fold_case.hpp"
#include "support/backends.hpp"
#include "support/guarded_bytes.hpp"

namespace densefold::test {
namespace {

using namespace bitmap;

class case_maker {
 public:
  explicit case_maker(std::uint64_t seed) : random_(seed) {}

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }
  std::int64_t one_of(std::initializer_list<std::int64_t> values) {
    return values.begin()[below(values.size())];
  }

  shape model() {
    shape result{.num_ranks = static_cast<std::uint64_t>(
                     one_of({1, 1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 8, 12, 16, 31, 32, 57, 64, 65, 130})),
                 .layout = all_layouts.at(below(all_layouts.size()))};
    result.windows.resize(result.num_ranks > 16 ? 1 + below(4)
                                                : one_of({1, 2, 3, 4, 5, 7, 8, 8, 9, 16, 23, 70}));
    const bool has_full_groups = below(3) != 0;
    for (std::int64_t& window : result.windows) {
      window = has_full_groups && below(3) == 0
                   ? one_of({-1, -1, 0, -7, INT64_MIN, INT64_MAX, std::int64_t{1} << 32})
                   : one_of({1, 1, 1, 2, 2, 3, 4, 4, 7, 8, 9, 31, 63, 64, 65, 130, 700});
    }
    return result;
  }

  /// Most lengths are short, or at the edge of a word.
  std::uint64_t length(const shape& model, std::uint64_t max_keys) {
    const std::uint64_t most = max_keys / (model.windows.size() * model.num_ranks) + 3;
    if (below(3) == 0) return std::min<std::uint64_t>(most, 64 * below(9) + one_of({63, 64, 65}));
    return below(below(3) == 0 ? std::min<std::uint64_t>(most, 20) : most);
  }

  /// Misses are rare where they would end the search at once, so that hits are often long.
  fold_case fill(const shape& request) {
    const std::uint64_t chunks = request.num_chunks + 1;
    const std::uint64_t keys = chunks * request.num_ranks * request.windows.size();
    const std::uint64_t cached = below(3) == 0 ? below(chunks) : chunks;
    const std::uint64_t holes_from = below(2) == 0 ? below(chunks) : 0;
    const std::uint64_t rare = keys * one_of({1, 1, 1000});
    const std::uint64_t often = 1 + keys / chunks * one_of({0, 1, 2, 10, 100, 1000}) / 2;
    return solve(request, make_bits(request, [&](key at) {
                   const std::int64_t window = request.windows[at.group];
                   const bool is_short = window > 0 && window < 100 && at.chunk >= holes_from;
                   return at.chunk < cached && below(is_short ? often : rare) != 0;
                 }));
  }

 private:
  std::mt19937_64 random_;
};

/// Solved once for all backends.
std::vector<fold_case> random_cases(std::uint64_t seed, int count, std::uint64_t max_keys) {
  case_maker make(seed);
  std::vector<fold_case> cases;
  for (int i = 0; i < count; ++i) {
    shape request = make.model();
    request.num_chunks = make.length(request, max_keys);
    cases.push_back(make.fill(request));
  }
  return cases;
}

/// Requests to one model, packed with junk between them.
struct batch_case {
  batch_case(case_maker& make, shape model, const std::vector<std::uint64_t>& lengths)
      : requests(lengths, model.num_ranks, model.windows, model.layout),
        description(describe(model)),
        found(~bits(requests.num_bits())),
        retained(requests.num_bits()) {
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      model.num_chunks = lengths[i];
      const fold_case each = make.fill(model);
      std::copy_n(each.found.data(), each.found.size_bytes(), requests.request(found, i).data());
      std::copy_n(each.retained.data(), each.retained.size_bytes(),
                  requests.request(retained, i).data());
      hits.push_back(each.hit);
    }
  }

  void check(context& ctx) const {
    SCOPED_TRACE(description);
    guarded_bytes hit_bytes(hits.size() * sizeof(std::uint64_t));
    guarded_bytes output(retained.size_bytes(), 8);
    const std::span actual(reinterpret_cast<std::uint64_t*>(hit_bytes.bytes().data()), hits.size());
    const mutable_view kept(output.bytes().data(), retained.size());
    fold_unfold_into(ctx, found, requests, kept, actual);
    EXPECT_EQ(std::vector(actual.begin(), actual.end()), hits);
    EXPECT_TRUE(kept == retained);
  }

  request_batch requests;
  std::string description;
  bits found;
  bits retained;
  std::vector<std::uint64_t> hits;
};

std::vector<batch_case> random_batches(std::uint64_t seed, int count) {
  case_maker make(seed);
  std::vector<batch_case> cases;
  for (int i = 0; i < count; ++i) {
    const shape model = make.model();
    std::vector<std::uint64_t> lengths(make.one_of({0, 1, 2, 10, 40}));
    for (std::uint64_t& length : lengths) {
      length = make.length(model, make.below(10) == 0 ? 20'000 : 2'000);
    }
    cases.emplace_back(make, model, lengths);
  }
  return cases;
}

class fold_properties : public backend_test {
 protected:
  void check_all(const std::vector<fold_case>& cases) {
    for (std::size_t i = 0; i < cases.size() && !HasFailure(); ++i) {
      SCOPED_TRACE(::testing::Message() << "case " << i);
      check_every_call(ctx(), cases[i], i % 3 == 0 ? 0 : i % 16);
    }
  }
};
DENSEFOLD_ON_EVERY_BACKEND(fold_properties);

TEST_P(fold_properties, short_requests) {
  static const std::vector cases = random_cases(1, 500, 3'000);
  check_all(cases);
}

TEST_P(fold_properties, long_requests) {
  static const std::vector cases = random_cases(2, 120, 60'000);
  check_all(cases);
}

TEST_P(fold_properties, a_lone_miss_counts_wherever_it_is) {
  static const std::vector cases = [] {
    std::vector<fold_case> made;
    for (const layout order : all_layouts) {
      const shape request{11, 3, {2, full_attention, 5}, order};
      for (std::uint64_t miss = 0; miss < 99; ++miss) {
        made.push_back(solve(request, make_bits(request, [miss](key at) {
                               return (at.chunk * 3 + at.group) * 3 + at.rank != miss;
                             })));
      }
    }
    return made;
  }();
  check_all(cases);
}

// Each group's holes are as far apart as its window allows, and the next group's undo its progress.
TEST_P(fold_properties, holes_that_defeat_every_length_but_the_first_few) {
  static const std::vector cases = [] {
    std::vector<fold_case> made;
    for (const layout order : all_layouts) {
      for (const std::int64_t window : {1, 3, 70, 600}) {
        const shape request{5'000, 3, {window, full_attention, window}, order};
        made.push_back(solve(request, make_bits(request, [window](key at) {
                               return at.group == 1 || at.rank != 1 || at.chunk < 9 ||
                                      at.chunk % (2 * window) != at.group / 2 * window;
                             })));
        EXPECT_LE(made.back().hit, window + 9);
      }
    }
    return made;
  }();
  check_all(cases);
}

TEST_P(fold_properties, batches) {
  static const std::vector cases = random_batches(3, 90);
  for (std::size_t i = 0; i < cases.size() && !HasFailure(); ++i) {
    SCOPED_TRACE(::testing::Message() << "batch " << i);
    cases[i].check(ctx());
  }
}

TEST_P(fold_properties, batches_of_thousands) {
  static const std::vector cases = [] {
    case_maker make(4);
    std::vector<batch_case> made;
    for (const layout order : all_layouts) {
      std::vector<std::uint64_t> lengths(3'000);
      for (std::uint64_t& length : lengths) length = make.below(make.below(500) == 0 ? 3'000 : 20);
      made.emplace_back(make, shape{0, 3, {full_attention, 4, 1}, order}, lengths);
    }
    return made;
  }();
  for (const batch_case& each : cases) each.check(ctx());
}

TEST_P(fold_properties, the_highest_set_bit_is_found_at_any_depth) {
  case_maker make(5);
  for (const std::uint64_t size : {0, 1, 7, 64, 65, 511, 513, 4'099, 100'003}) {
    bits source(size);
    EXPECT_EQ(highest_set_bit(ctx(), source), -1);
    for (std::uint64_t index = 0; index < size; index += 1 + make.below(size / 8 + 1)) {
      source.set(index);
      ASSERT_EQ(highest_set_bit(ctx(), source), index) << "among " << size;
    }
  }
}

}  // namespace
}  // namespace densefold::test

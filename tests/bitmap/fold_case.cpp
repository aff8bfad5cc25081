#include "bitmap/fold_case.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "support/guarded_bytes.hpp"

namespace densefold::test {
namespace {

using namespace bitmap;

std::uint64_t position(const shape& request, key at) {
  const std::uint64_t groups = request.windows.size();
  const std::uint64_t chunks = request.num_chunks;
  const std::uint64_t ranks = request.num_ranks;
  if (request.layout == layout::chunk_major)
    return (at.chunk * groups + at.group) * ranks + at.rank;
  if (request.layout == layout::group_major)
    return (at.group * chunks + at.chunk) * ranks + at.rank;
  return (at.group * ranks + at.rank) * ((chunks + 7) / 8 * 8) + at.chunk;
}

std::uint64_t first_needed(std::uint64_t length, std::int64_t window) {
  return window <= 0 || std::cmp_greater(window, length) ? 0 : length - window;
}

/// A bitmap's bytes in an allocation that ends with them, so that a sanitizer sees a read past it.
class junk_copy {
 public:
  junk_copy(view source, std::size_t misalignment)
      : bytes_(misalignment + source.size_bytes()),
        bits_(bytes_.data() + misalignment, source.size()) {
    std::copy_n(source.data(), source.size_bytes(), bits_.data());
    // Ones would fool a fold that counts on zeros, and zeros one that counts on ones.
    if (source.size() % 8 != 0) bytes_.back() |= std::byte(junk(misalignment) << source.size() % 8);
  }

  static unsigned junk(std::size_t misalignment) { return misalignment % 2 == 0 ? 0xFF : 0xAA; }
  mutable_view bits() const { return bits_; }

 private:
  std::vector<std::byte> bytes_;
  mutable_view bits_;
};

/// An output that must end up with exactly the bytes of `expected`, spare bits included.
class checked_output {
 public:
  checked_output(const char* name, view expected, std::size_t misalignment)
      : name_(name), expected_(expected), bytes_(expected.size_bytes(), misalignment) {}

  ~checked_output() {
    const std::span actual = bytes_.bytes();
    const auto wrong = std::mismatch(actual.begin(), actual.end(), expected_.data()).first;
    EXPECT_EQ(wrong - actual.begin(), actual.size()) << "the first wrong byte of " << name_;
  }

  mutable_view bits() { return {bytes_.bytes().data(), expected_.size()}; }

 private:
  const char* name_;
  view expected_;
  guarded_bytes bytes_;
};

view row_of(view whole, const shape& request, std::uint64_t row) {
  return {whole.data() + row * ((request.num_chunks + 7) / 8), request.num_chunks};
}

void check_one_bitmap(context& ctx, const fold_case& expected, std::size_t misalignment) {
  const shape& request = expected.request;
  const junk_copy found(expected.found, misalignment);
  if (request.layout == layout::rows && request.num_chunks % 8 != 0) {
    const std::uint64_t row_bytes = (request.num_chunks + 7) / 8;
    for (std::uint64_t end = row_bytes; end <= found.bits().size_bytes(); end += row_bytes) {
      found.bits().data()[end - 1] |=
          std::byte(junk_copy::junk(misalignment) << request.num_chunks % 8);
    }
  }

  checked_output fused("fold_unfold", expected.retained, misalignment);
  checked_output servable("fold", expected.servable, misalignment);
  checked_output unfolded("unfold", expected.retained, misalignment);
  EXPECT_EQ(fold_unfold_into(ctx, found.bits(), request, fused.bits()), expected.hit);
  EXPECT_EQ(fold_into(ctx, found.bits(), request, servable.bits()), expected.hit);
  unfold_into(ctx, expected.hit, request, unfolded.bits());
  EXPECT_EQ(highest_set_bit(ctx, junk_copy(expected.servable, misalignment).bits()) + 1,
            expected.hit);
}

void check_separate_rows(context& ctx, const fold_case& expected, std::size_t misalignment) {
  SCOPED_TRACE("as separate rows");
  const shape& request = expected.request;
  std::deque<junk_copy> inputs;
  std::deque<checked_output> outputs;
  std::vector<view> found;
  std::vector<mutable_view> fused;
  std::vector<mutable_view> unfolded;
  for (std::uint64_t row = 0; row < request.windows.size() * request.num_ranks; ++row) {
    const view retained = row_of(expected.retained, request, row);
    const std::size_t offset = misalignment * (row + 1) % 16;
    found.push_back(inputs.emplace_back(row_of(expected.found, request, row), offset).bits());
    fused.push_back(outputs.emplace_back("fold_unfold", retained, offset).bits());
    unfolded.push_back(outputs.emplace_back("unfold", retained, offset).bits());
  }

  checked_output servable("fold", expected.servable, misalignment);
  EXPECT_EQ(fold_unfold_into(ctx, found, request, fused), expected.hit);
  EXPECT_EQ(fold_into(ctx, found, request, servable.bits()), expected.hit);
  unfold_into(ctx, expected.hit, request, unfolded);
}

}  // namespace

bits make_bits(const shape& request, const std::function<bool(key)>& is_set) {
  bits result(num_bits(request));
  for (std::uint64_t group = 0; group < request.windows.size(); ++group) {
    for (std::uint64_t chunk = 0; chunk < request.num_chunks; ++chunk) {
      for (std::uint64_t rank = 0; rank < request.num_ranks; ++rank) {
        if (is_set({group, chunk, rank})) result.set(position(request, {group, chunk, rank}));
      }
    }
  }
  return result;
}

fold_case solve(const shape& request, bits found) {
  fold_case result{request, std::move(found), ~bits(request.num_chunks)};
  for (std::uint64_t group = 0; group < request.windows.size(); ++group) {
    std::vector<std::uint64_t> misses_before = {0};
    for (std::uint64_t length = 1; length <= request.num_chunks; ++length) {
      misses_before.push_back(misses_before.back());
      for (std::uint64_t rank = 0; rank < request.num_ranks; ++rank) {
        misses_before.back() += !result.found.test(position(request, {group, length - 1, rank}));
      }
      if (misses_before[length] != misses_before[first_needed(length, request.windows[group])]) {
        result.servable.clear(length - 1);
      }
    }
  }
  for (const std::uint64_t index : result.servable.indices()) result.hit = index + 1;
  result.retained = make_bits(request, [&](key at) {
    return first_needed(result.hit, request.windows[at.group]) <= at.chunk && at.chunk < result.hit;
  });
  return result;
}

void check_every_call(context& ctx, const fold_case& expected, std::size_t misalignment) {
  SCOPED_TRACE(describe(expected.request));
  check_one_bitmap(ctx, expected, misalignment);
  if (expected.request.layout == layout::rows) check_separate_rows(ctx, expected, misalignment);
}

std::string describe(const shape& request) {
  constexpr std::array layout_names{"chunk-major", "group-major", "rows"};
  return (::testing::Message() << layout_names.at(static_cast<int>(request.layout)) << ", "
                               << request.num_chunks << " chunks, " << request.num_ranks
                               << " ranks, windows " << ::testing::PrintToString(request.windows))
      .GetString();
}

}  // namespace densefold::test

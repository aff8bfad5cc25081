#include "base/spare_blocks.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>
#include <vector>

#include "base/host_memory.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using detail::allocate_host;
using detail::huge_page_bytes;

class spare_blocks : public testing::Test {
 protected:
  void SetUp() override {
    unsetenv("DENSEFOLD_CACHE_MIB");
    detail::free_spare_blocks();
  }

  void TearDown() override { unsetenv("DENSEFOLD_CACHE_MIB"); }

  /// Empties the shelf of blocks that fit this size, and counts them.
  static std::size_t count_spares(std::uint64_t size_bytes) {
    for (std::size_t count = 0;; ++count) {
      void* data = detail::take_spare_block(size_bytes).data;
      if (data == nullptr) return count;
      std::free(data);
    }
  }

  static void release_together(std::size_t count, std::uint64_t size_bytes) {
    std::vector<storage> held(count);
    for (storage& each : held) each = allocate_host(size_bytes);
  }
};

TEST_F(spare_blocks, a_released_block_serves_one_allocation_of_about_its_size) {
  const void* released = allocate_host(10 * huge_page_bytes).data();
  const storage larger = allocate_host(10 * huge_page_bytes + 1);
  const storage much_smaller = allocate_host(7 * huge_page_bytes);
  const storage similar = allocate_host(8 * huge_page_bytes - 5);
  const storage second = allocate_host(10 * huge_page_bytes);
  EXPECT_EQ(similar.data(), released);
  EXPECT_EQ(similar.size_bytes(), 8 * huge_page_bytes - 5);
  for (const storage* other : {&larger, &much_smaller, &second}) EXPECT_NE(other->data(), released);
}

TEST_F(spare_blocks, a_large_block_also_serves_a_slightly_larger_allocation) {
  const void* released = allocate_host(65 * huge_page_bytes).data();
  EXPECT_EQ(allocate_host(67 * huge_page_bytes).data(), released);
  EXPECT_EQ(count_spares(67 * huge_page_bytes), 1);
}

TEST_F(spare_blocks, their_number_and_bytes_are_bounded) {
  release_together(detail::max_spare_blocks + 3, huge_page_bytes);
  EXPECT_EQ(count_spares(huge_page_bytes), detail::max_spare_blocks);
  release_together(3, detail::default_spare_bytes / 2);
  EXPECT_EQ(count_spares(detail::default_spare_bytes / 2), 2);
  release_together(1, detail::default_spare_bytes + huge_page_bytes);
  EXPECT_EQ(count_spares(detail::default_spare_bytes + huge_page_bytes), 0);
}

TEST_F(spare_blocks, the_environment_sets_their_bytes) {
  release_together(4, huge_page_bytes);
  setenv("DENSEFOLD_CACHE_MIB", "5", 1);
  EXPECT_EQ(count_spares(huge_page_bytes), 2);

  for (const auto& [mebibytes, kept] : {std::pair{"0", 0U}, {"6", 3U}, {"", 4U}}) {
    setenv("DENSEFOLD_CACHE_MIB", mebibytes, 1);
    release_together(4, huge_page_bytes);
    unsetenv("DENSEFOLD_CACHE_MIB");
    EXPECT_EQ(count_spares(huge_page_bytes), kept) << mebibytes;
  }
  for (const char* wrong : {"-1", "1G", "0.5", "99999999999"}) {
    setenv("DENSEFOLD_CACHE_MIB", wrong, 1);
    EXPECT_TRUE(fails_with<argument_error>({"DENSEFOLD_CACHE_MIB", wrong},
                                           [] { allocate_host(huge_page_bytes); }));
  }
}

TEST_F(spare_blocks, a_forked_child_starts_with_none) {
  release_together(1, huge_page_bytes);
  const pid_t child = fork();
  if (child == 0) _exit(static_cast<int>(count_spares(huge_page_bytes)));
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(count_spares(huge_page_bytes), 1);
}

}  // namespace
}  // namespace densefold::test

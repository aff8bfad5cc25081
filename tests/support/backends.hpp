#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "densefold/context.hpp"

namespace densefold::test {

/// One way of running the library: a backend with an instruction set, a schedule, and so on.
struct backend_case {
  std::string label;  ///< Ends the test's name.
  std::string name;   ///< For `context::open`.
  context_options options{};
  std::function<void()> prepare = [] {};  ///< Runs before each test.
  /// Whether the backend itself leaves the heap alone when warm. An emulated GPU does not.
  bool counts_heap = true;
};

/// Defined by each test program.
std::vector<backend_case> backends_under_test();

inline void PrintTo(const backend_case& backend, std::ostream* out) { *out << backend.label; }

/// Skips the test if there is no GPU, or fails it if DENSEFOLD_REQUIRE_GPU is set.
void require_gpu();

/// Derive a fixture from this, and give it to DENSEFOLD_ON_EVERY_BACKEND.
class backend_test : public ::testing::TestWithParam<backend_case> {
 protected:
  void SetUp() override;

  context& ctx() { return *context_; }  // NOLINT(bugprone-unchecked-optional-access)

 private:
  std::optional<context> context_;
};

#define DENSEFOLD_ON_EVERY_BACKEND(fixture)                                               \
  INSTANTIATE_TEST_SUITE_P(on, fixture,                                                   \
                           ::testing::ValuesIn(::densefold::test::backends_under_test()), \
                           ::testing::PrintToStringParamName())

}  // namespace densefold::test

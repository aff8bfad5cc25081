#include "support/data.hpp"

#include <gtest/gtest.h>

#include <cstdlib>

namespace densefold::test {

std::filesystem::path data_path(const std::filesystem::path& relative) {
  const char* folder = std::getenv("DENSEFOLD_DATA_DIR");
  return (folder != nullptr ? folder : DENSEFOLD_DEFAULT_DATA_DIR) / relative;
}

bool has_data(const std::filesystem::path& relative) {
  const std::filesystem::path path = data_path(relative);
  if (std::filesystem::exists(path)) return true;
  [&] {
    if (std::getenv("DENSEFOLD_REQUIRE_DATA") != nullptr) FAIL() << path << " is missing";
    GTEST_SKIP() << path << " is missing";
  }();
  return false;
}

}  // namespace densefold::test

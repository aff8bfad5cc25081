#pragma once

#include <filesystem>

namespace densefold::test {

/// A file among the real recordings and other projects' outputs, which are not part of this
/// project. They are under DENSEFOLD_DATA_DIR, or else ../shared/data beside the checkout.
std::filesystem::path data_path(const std::filesystem::path& relative);

/// Marks the test as skipped if the file is missing, or as failed if DENSEFOLD_REQUIRE_DATA is set.
bool has_data(const std::filesystem::path& relative);

}  // namespace densefold::test

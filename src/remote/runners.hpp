#pragma once

// Finding runners: programs that serve a backend to the process that starts them.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "remote/version_range.hpp"

namespace densefold::detail::remote {

struct runner {
  std::string name{};
  runner_version version{};
  std::filesystem::path program{};
  std::string backend{};           ///< What the program is asked to serve.
  std::filesystem::path source{};  ///< Its manifest. Empty for one of the densefold command's own.
  std::string rejection{};         ///< Why it cannot be used, or empty.
};

/// The highest version that matches "NAME" or "NAME@RANGE". Throws `argument_error` if that is
/// badly written, and `backend_error`, with every reason, if none matches.
runner choose_runner(std::string_view wanted);

}  // namespace densefold::detail::remote

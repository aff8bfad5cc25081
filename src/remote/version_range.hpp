#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace densefold::detail::remote {

using runner_version = std::array<std::uint64_t, 3>;

/// From one to three numbers with dots between; those left out are 0.
std::optional<runner_version> parse_version(std::string_view text);

/// Conditions with commas between, all of which must hold. docs/remote.md lists them.
class version_range {
 public:
  /// Throws `argument_error`.
  explicit version_range(std::string_view text);

  bool contains(const runner_version& version) const { return version >= low_ && version < high_; }

 private:
  bool narrow(std::string_view condition);

  runner_version low_{};
  runner_version high_{UINT64_MAX};
};

}  // namespace densefold::detail::remote

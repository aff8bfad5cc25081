#pragma once

#include <filesystem>
#include <optional>

namespace densefold::detail {

inline constexpr unsigned max_threads = 1024;

/// `requested` if it is not 0, else `DENSEFOLD_THREADS`, else the smaller of the affinity mask and
/// the cgroup's quota. Throws `argument_error` on a number that makes no sense.
/// It is exported for densefold::io.
[[gnu::visibility("default")]] unsigned thread_count(unsigned requested);

/// The tightest CPU quota on this process's cgroup (v1 or v2) and its ancestors, rounded up.
std::optional<unsigned> cgroup_cpu_quota(const std::filesystem::path& root = "/");

}  // namespace densefold::detail

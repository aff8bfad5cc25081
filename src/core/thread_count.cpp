#include "core/thread_count.hpp"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#include "core/fail.hpp"

namespace densefold::detail {
namespace {

namespace fs = std::filesystem;

/// A file that is missing, or says "max" or -1, sets no quota.
std::optional<unsigned> quota_in(const fs::path& folder) {
  std::int64_t quota_us = 0;
  std::int64_t period_us = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota_us >> period_us)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota_us;
    std::ifstream(folder / "cpu.cfs_period_us") >> period_us;
  }
  if (quota_us <= 0 || period_us <= 0) return std::nullopt;
  return static_cast<unsigned>(std::min<std::int64_t>((quota_us - 1) / period_us + 1, max_threads));
}

unsigned affinity_count() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
  return std::clamp(std::thread::hardware_concurrency(), 1U, max_threads);
}

std::optional<unsigned> threads_from_environment() {
  const char* value = std::getenv("DENSEFOLD_THREADS");
  if (value == nullptr || *value == '\0') return std::nullopt;
  const std::string_view text = value;
  unsigned count = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), count);
  if (parsed.ec != std::errc{} || parsed.ptr != text.end() || count > max_threads) {
    fail<argument_error>("DENSEFOLD_THREADS is \"", text, "\": expected a number from 1 to ",
                         max_threads, ", or 0 to choose automatically");
  }
  return count == 0 ? std::nullopt : std::optional(count);
}

}  // namespace

std::optional<unsigned> cgroup_cpu_quota(const fs::path& root) {
  std::optional<unsigned> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  // Each line is "id:controllers:path". Version 2 names no controllers.
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    if (!controllers.empty() && concat(',', controllers, ',').find(",cpu,") == std::string::npos) {
      continue;
    }
    const fs::path mount = root / "sys/fs/cgroup" / controllers;
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const std::optional<unsigned> quota = quota_in(mount / group)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return tightest;
}

unsigned thread_count(unsigned requested) {
  if (requested > max_threads) {
    fail<argument_error>("threads is ", requested, ": expected at most ", max_threads);
  }
  if (requested > 0) return requested;
  if (const std::optional<unsigned> chosen = threads_from_environment()) return *chosen;
  static const unsigned quota = cgroup_cpu_quota().value_or(max_threads);
  return std::min(affinity_count(), quota);
}

}  // namespace densefold::detail

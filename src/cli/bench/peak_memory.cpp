#include "cli/bench/peak_memory.hpp"

#include <malloc.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace densefold::cli::bench {
namespace {

std::optional<std::uint64_t> high_water_bytes() {
  constexpr std::string_view key = "VmHWM:";
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key)) return 1024 * std::stoull(line.substr(key.size()));
  }
  return std::nullopt;
}

}  // namespace

peak_memory::peak_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);  // Freed pages that are still resident could be used again unnoticed.
#endif
  // This lowers the mark to what is resident now.
  if (std::ofstream("/proc/self/clear_refs") << '5' << std::flush) {
    start_bytes_ = high_water_bytes();
  }
}

std::optional<std::uint64_t> peak_memory::bytes() const {
  const std::optional<std::uint64_t> peak = high_water_bytes();
  if (!peak || !start_bytes_) return std::nullopt;
  return std::max(*peak, *start_bytes_) - *start_bytes_;
}

}  // namespace densefold::cli::bench

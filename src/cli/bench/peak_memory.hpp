#pragma once

#include <cstdint>
#include <optional>

namespace densefold::cli::bench {

/// How far this process's resident memory has risen, at the most, since this was made. It resets
/// the kernel's high-water mark, so only one can be in use at a time.
class peak_memory {
 public:
  peak_memory();

  /// Nothing if the kernel does not tell.
  std::optional<std::uint64_t> bytes() const;

 private:
  std::optional<std::uint64_t> start_bytes_;
};

}  // namespace densefold::cli::bench

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/bench/measurement.hpp"

namespace densefold::cli::bench {

/// The measurements of every contender at one size of the workload.
struct heat {
  std::uint64_t size = 0;
  std::uint64_t input_bytes = 0;
  std::uint64_t output_bytes = 0;
  std::vector<measurement> contenders{};

  /// How many times faster contender i is than the first, by their median times.
  double speedup(std::size_t i) const { return contenders[0].times.p50 / contenders[i].times.p50; }
};

struct results {
  std::string op;
  std::string description;
  std::string origin;
  std::string_view unit;
  double clock_seconds = 0;            ///< What timing adds to each call.
  std::vector<double> noop_seconds{};  ///< For each contender.
  std::vector<heat> heats{};           ///< By rising size. Only a sweep has several.
  bool is_sweep = false;
};

std::string to_table(const results& all);
std::string to_json(const results& all);

}  // namespace densefold::cli::bench

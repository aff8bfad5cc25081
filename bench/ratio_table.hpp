#pragma once

#include <benchmark/benchmark.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "harness.hpp"

namespace densefold::bench {

/// Keeps each benchmark's best time, and ends the run with a Markdown table of ratios. Other load
/// on the machine can only add time, so the best is the steadiest figure.
class ratio_table : public benchmark::BenchmarkReporter {
 public:
  explicit ratio_table(std::vector<entry> lines) : lines_(std::move(lines)) {}

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

 private:
  std::vector<std::string> cells_of(const entry& line) const;

  std::vector<entry> lines_;
  std::map<std::string, double> best_seconds_;
};

}  // namespace densefold::bench

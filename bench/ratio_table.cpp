#include "ratio_table.hpp"

#include <algorithm>
#include <iomanip>
#include <ostream>

#include "cli/bench/figures.hpp"

namespace densefold::bench {
namespace {

using cli::bench::duration_text;
using cli::bench::rounded;

void print_markdown(std::ostream& out, std::vector<std::vector<std::string>> rows) {
  constexpr std::size_t text_columns = 2;
  std::vector<std::string> rules(rows.front().size());
  for (std::size_t column = 0; column < rules.size(); ++column) {
    for (const auto& row : rows) {
      rules[column].resize(std::max(rules[column].size(), row[column].size()), '-');
    }
    if (column >= text_columns) rules[column].back() = ':';
  }
  rows.insert(rows.begin() + 1, rules);
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < rules.size(); ++column) {
      out << "| " << (column < text_columns ? std::left : std::right)
          << std::setw(static_cast<int>(rules[column].size())) << row[column] << ' ';
    }
    out << "|\n";
  }
}

}  // namespace

bool ratio_table::ReportContext(const Context& context) {
  PrintBasicContext(&GetErrorStream(), context);
  return true;
}

void ratio_table::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    // A run that failed has no rate.
    if (run.run_type != Run::RT_Iteration || !run.counters.contains("items_per_second")) continue;
    const double seconds = run.real_accumulated_time / static_cast<double>(run.iterations);
    const auto [best, is_first] = best_seconds_.try_emplace(run.run_name.function_name, seconds);
    best->second = std::min(best->second, seconds);
    if (is_first) GetErrorStream() << "timing " << best->first << '\n';
  }
}

std::vector<std::string> ratio_table::cells_of(const entry& line) const {
  const double seconds = best_seconds_.at(line.name());
  const auto floor = best_seconds_.find(line.floor_name());
  const auto reference = best_seconds_.find(line.reference_name());
  const bool has_floor = floor != best_seconds_.end();
  return {line.work.name,
          line.label,
          duration_text(seconds),
          cli::bench::rate_text(static_cast<double>(line.work.num_items) / seconds, line.work.unit),
          has_floor ? duration_text(floor->second) : "",
          has_floor ? rounded(seconds / floor->second) : "",
          reference != best_seconds_.end() ? rounded(reference->second / seconds) : ""};
}

void ratio_table::Finalize() {
  std::vector<std::vector<std::string>> rows = {
      {"workload", "backend", "time", "rate", "floor", "time / floor", "reference / time"}};
  for (const entry& line : lines_) {
    const bool only_a_divisor =
        line.label == "reference" && best_seconds_.contains(line.work.name + "/cpu");
    if (best_seconds_.contains(line.name()) && !only_a_divisor) rows.push_back(cells_of(line));
  }

  std::ostream& out = GetOutputStream();
  out << "\ndensefold " << version() << " on " << cli::bench::processor_name()
      << "; warm, best turn of each\n";
  for (const backend_info& backend : list_backends()) {
    if (backend.name != "cpu" && backend.name != "cuda") continue;
    out << "- " << backend.name << ": " << backend.detail << '\n';
  }
  out << '\n';
  print_markdown(out, std::move(rows));
}

}  // namespace densefold::bench

// Formats an overview as text: one table of ratios, and a verdict.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "cli/bench/output/figures.hpp"
#include "cli/bench/output/output.hpp"
#include "cli/bench/verdict.hpp"

namespace densefold::cli::bench {
namespace {

using detail::comma_list;
using detail::concat;

/// The sizes at which contender i is faster than the first, as in "from 100k".
std::string winning_sizes(std::span<const heat> heats, std::size_t i) {
  const auto wins = [i](const heat& each) { return outcome_of(each, i) == outcome::faster; };
  if (std::ranges::all_of(heats, wins)) {
    return heats.size() > 1 ? "every size" : size_text(heats[0].size);
  }
  std::vector<std::string> ranges;
  for (auto first = std::ranges::find_if(heats, wins); first != heats.end();) {
    const auto end = std::find_if_not(first, heats.end(), wins);
    const std::string from = size_text(first->size), to = size_text(std::prev(end)->size);
    ranges.push_back(end == heats.end()       ? "from " + from
                     : first == heats.begin() ? "up to " + to
                     : from == to             ? from
                                              : concat(from, " to ", to));
    first = std::find_if(end, heats.end(), wins);
  }
  return ranges.empty() ? "none" : comma_list(ranges);
}

/// In the order in which the verdict gives them.
enum class advice : std::uint8_t { use, use_if_resident, either, use_first, cannot_run };

/// Weighs all the columns of the backend called `name`.
advice advice_on(const overview& all, const heat& in, const std::string& name) {
  advice best = advice::cannot_run;
  for (std::size_t i = 1; i < all.columns.size(); ++i) {
    if (all.columns[i].name != name || !in.contenders[i].has_times()) continue;
    const bool is_resident = all.columns[i].who.data == memory_kind::device;
    switch (outcome_of(in, i).value_or(outcome::faster)) {
      case outcome::faster:
        best = std::min(best, is_resident ? advice::use_if_resident : advice::use);
        break;
      case outcome::tie: best = std::min(best, advice::either); break;
      case outcome::slower: best = std::min(best, advice::use_first); break;
    }
  }
  return best;
}

std::string sentence_of(advice given, const std::string& name, const std::string& first,
                        const std::string& workloads) {
  switch (given) {
    case advice::use: return concat("Use ", name, " for ", workloads, '.');
    case advice::use_if_resident:
      return concat("If the data is already on it, use ", name, " for ", workloads, '.');
    case advice::either: return concat(name, " and ", first, " tie on ", workloads, '.');
    case advice::use_first: return concat("Use ", first, ", not ", name, ", for ", workloads, '.');
    default: return concat(name, " could not run ", workloads, '.');
  }
}

/// Why each contender first failed on each workload. A cause is not repeated.
std::string failure_notes(const overview& all) {
  std::string text;
  for (std::size_t i = 0; i < all.columns.size(); ++i) {
    std::set<std::string> causes;
    for (const workload_results& row : all.rows) {
      const auto first = std::ranges::find_if(
          row.heats, [i](const heat& each) { return !each.contenders[i].has_times(); });
      if (first == row.heats.end() || !causes.insert(first->contenders[i].failure).second) continue;
      text += detail::printable(concat(all.columns[i].label(), ", ", row.name, " of ",
                                       detail::counted(first->size, row.unit), ": ",
                                       first->contenders[i].failure));
      text += '\n';
    }
  }
  return text.empty() ? text : '\n' + text;
}

}  // namespace

std::string ratio_text(const heat& in, std::size_t i) {
  const contender_result& own = in.contenders[i];
  if (!own.has_times()) return own.lacked_room ? "no room" : "failed";
  const std::optional<outcome> found = outcome_of(in, i);
  if (!found) return duration_text(own.times.p50);
  return found == outcome::tie ? "tie" : rounded(in.speedup(i)) + "x";
}

std::vector<std::string> machine_lines(const overview& all) {
  std::vector<std::string> lines{concat("densefold ", version(), " on ", processor_name()),
                                 "cpu: " + all.cpu};
  if (all.has_gpu) lines.push_back(all.gpus);
  if (!all.origin.empty()) lines.push_back("Events from " + all.origin);
  return lines;
}

std::string ratio_table(const overview& all) {
  const bool is_alone = all.columns.size() == 1;
  std::vector<text_row> lines{{"", "", all.columns[0].name},
                              {"", "", all.columns[0].place},
                              {"workload", "largest size", "time"}};
  if (is_alone) lines[2].emplace_back("rate");
  for (const overview_column& each : std::span(all.columns).subspan(1)) {
    lines[0].insert(lines[0].end(), {each.name, ""});
    lines[1].insert(lines[1].end(), {each.place, ""});
    lines[2].insert(lines[2].end(), {"speed-up", "faster at"});
  }
  if (std::ranges::all_of(lines[1], &std::string::empty)) lines.erase(lines.begin() + 1);

  for (const workload_results& row : all.rows) {
    const heat& last = row.heats.back();
    text_row& cells = lines.emplace_back(
        text_row{row.name, concat(size_text(last.size), ' ', row.unit, last.size == 1 ? "" : "s"),
                 ratio_text(last, 0)});
    if (is_alone && last.contenders[0].has_times()) {
      const double rate = static_cast<double>(last.size) / last.contenders[0].times.p50;
      cells.push_back(rate_text(rate, concat(row.unit, "s")));
    }
    for (std::size_t i = 1; i < all.columns.size(); ++i) {
      cells.insert(cells.end(), {ratio_text(last, i), winning_sizes(row.heats, i)});
    }
  }
  return aligned(lines) + failure_notes(all);
}

std::vector<std::string> verdict_on(const overview& all) {
  if (all.columns.size() == 1) {
    return {all.has_gpu ? "Nothing was compared, since only one backend was asked for."
                        : "There is no GPU to compare with: " + all.gpus};
  }
  std::vector<std::string> sentences;
  for (std::size_t i = 1; i < all.columns.size(); ++i) {
    const std::string& name = all.columns[i].name;
    if (i > 1 && name == all.columns[i - 1].name) continue;
    std::map<advice, std::vector<std::string>> workloads;
    for (const workload_results& row : all.rows) {
      workloads[advice_on(all, row.heats.back(), name)].push_back(row.name);
    }
    // The first column's own backend may have further columns, for other kinds of memory.
    const bool is_own = name == all.columns[0].name;
    for (const auto& [given, names] : workloads) {
      sentences.push_back(sentence_of(
          given, is_own ? name + " with other memory" : name, all.columns[0].label(),
          names.size() > 1 && workloads.size() == 1 ? "every workload" : comma_list(names)));
    }
  }
  return sentences;
}

std::string machine_text(const overview& all) {
  std::string text;
  for (const std::string& line : machine_lines(all)) text += detail::printable(line) + '\n';
  return text;
}

std::string verdict_text(const overview& all) {
  constexpr std::size_t page_width = 100;
  std::string text;
  if (all.columns.size() > 1) {
    text += "A difference within the spread of the turns is a tie. At the largest sizes:\n";
  }
  for (const std::string& sentence : verdict_on(all)) {
    const auto fits = [](std::string_view line) { return line.size() <= page_width - 2; };
    std::string_view indent;
    for (const std::string& line : wrapped(detail::printable(sentence), fits)) {
      text += concat(std::exchange(indent, "  "), line, '\n');
    }
  }
  return text;
}

std::string to_table(const overview& all) {
  return concat(machine_text(all), '\n', ratio_table(all), '\n', verdict_text(all));
}

}  // namespace densefold::cli::bench

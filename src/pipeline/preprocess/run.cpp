// Runs a job's tasks in turn, and counts their outcomes.

#include <chrono>
#include <deque>
#include <iomanip>
#include <thread>
#include <utility>

#include "base/errors.hpp"
#include "base/streamed.hpp"
#include "base/wording.hpp"
#include "pipeline/preprocess/presets.hpp"
#include "pipeline/preprocess/worker.hpp"

namespace densefold::preprocess {
namespace {

using detail::concat;

std::string to_one_decimal(double value) {
  return detail::streamed(std::fixed, std::setprecision(1), value);
}

/// As in "412.0 MB".
std::string in_units(std::uint64_t bytes) {
  constexpr std::string_view prefixes = "kMGTPE";
  if (bytes < 1000) return concat(bytes, " B");
  double size = static_cast<double>(bytes) / 1000;
  std::size_t prefix = 0;
  while (size >= 1000) {
    size /= 1000;
    ++prefix;
  }
  return concat(to_one_decimal(size), " ", prefixes[prefix], "B");
}

}  // namespace

void run(const backend_source& backend, const job& whole, std::span<const task> tasks,
         const observer& callbacks) {
  std::deque<const task*> waiting;
  std::uint64_t total_bytes = 0, done_bytes = 0, num_events = 0;
  for (const task& part : tasks) {
    waiting.push_back(&part);
    total_bytes += part.input_bytes;
  }
  const auto report_progress = [&](const io::progress& within) {
    callbacks.on_progress(
        {done_bytes + within.done_bytes, total_bytes, num_events + within.num_events});
  };

  worker runner(backend, whole, tasks);
  for (std::size_t num_busy = 0; !waiting.empty(); waiting.pop_front()) {
    report_progress({});
    const task& part = *waiting.front();
    const std::optional<outcome> done = runner.attempt(part, report_progress);
    if (!done) {
      if (++num_busy >= waiting.size()) std::this_thread::sleep_for(std::chrono::milliseconds(100));
      waiting.push_back(&part);
      continue;
    }
    num_busy = 0;
    if (done->status == status::written || done->status == status::planned) {
      done_bytes += part.input_bytes;
      num_events += done->num_events;
    } else {
      total_bytes -= part.input_bytes;
    }
    callbacks.on_outcome(*done);
  }
}

std::string_view name_of(status state) { return name_in(state); }

tally::tally(const task_list& found) : num_tasks_(found.tasks.size()) {
  if (found.passed_over.empty()) return;
  passed_over_ = concat("; passed over ", detail::counted(found.passed_over.size(), "other file"),
                        found.passed_over.size() > 1 ? ", such as " : ", ",
                        detail::printable(found.passed_over[0].filename().native()));
}

std::string tally::add(const outcome& done) {
  total& sums = totals_[static_cast<int>(done.status)];
  ++sums.count;
  sums.bytes += done.output_bytes;
  sums.num_events += done.num_events;
  std::string start = concat("[", ++num_done_, "/", num_tasks_, "] ",
                             detail::printable(done.task.name), ": ", name_of(done.status));
  if (done.status == status::failed) return start;
  if (done.status == status::left_out) return concat(start, ", since ", done.reason.text);
  return concat(start, ", ", to_string(done.dtype), " ", to_string(extents(done.shape)), ", ",
                in_units(done.output_bytes));
}

std::string tally::summary(double seconds) const {
  std::string text = detail::counted(num_done_, "recording");
  text += concat(" in ", to_one_decimal(seconds), " s");
  for (std::string_view separator = ": "; const total& sums : totals_) {
    if (sums.count == 0) continue;
    const auto state = static_cast<status>(&sums - totals_.data());
    text += concat(std::exchange(separator, ", "), sums.count, " ", name_of(state));
    if (state == status::written) {
      text += concat(" (", in_units(sums.bytes), " from ",
                     detail::counted(sums.num_events, "event"), ")");
    } else if (state == status::planned) {
      text += concat(" (", in_units(sums.bytes), " before any compression)");
    } else if (state == status::skipped) {
      text += " as already done";
    }
  }
  return text + passed_over_;
}

}  // namespace densefold::preprocess

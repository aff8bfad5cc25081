#include "cli/bench/overview.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace densefold::cli::bench {
namespace {

/// The reference would take minutes over larger problems. The CPU on one thread checks those, and
/// is itself checked at the smaller sizes.
constexpr std::uint64_t largest_for_reference = 100'000;
/// A size is left out if one call of each contender would take longer than this in all.
constexpr double longest_round_seconds = 0.5;

/// A GPU that is listed may still lack kernels, or be taken by another process. The reason for
/// leaving one out is added to `all.gpus`.
std::vector<std::string> usable_gpus(overview& all, const context_options& options) {
  std::vector<std::string> names;
  const std::string listed = all.gpus;
  for (int device = 0; detail::contains(listed, detail::concat("cuda:", device, ' ')); ++device) {
    const std::string name = detail::concat("cuda:", device);
    try {
      context::open(name, options);
      names.push_back(name);
    } catch (const backend_error& failed) {
      all.gpus += detail::concat("; ", name, " is left out: ", failed.what());
    }
  }
  return names;
}

void add_columns(overview& all, const std::string& backend, std::size_t num_before,
                 std::span<const memory_kind> data, const context_options& options) {
  const context opened = context::open(backend, options);
  if (!opened.capabilities().computes) {
    throw argument_error("the noop backend computes nothing, so all cannot compare it");
  }
  const std::string name =
      detail::concat(opened.name(), num_before > 0 ? detail::concat(" #", num_before + 1) : "");
  const bool is_gpu = opened.capabilities().runs_on_gpu;
  const std::vector<memory_kind> both_ways{memory_kind::device, memory_kind::host};
  if (data.empty() && is_gpu) data = both_ways;
  if (data.empty()) all.columns.push_back({{backend, options}, name});
  for (const memory_kind memory : data) {
    const contender who{backend, options, memory};
    all.columns.push_back(
        is_gpu ? gpu_column(who, name)
               : overview_column{who, name, std::string(densefold::to_string(memory))});
  }
}

std::vector<std::uint64_t> sizes_up_to(std::vector<std::uint64_t> sizes,
                                       std::optional<std::uint64_t> cap) {
  if (cap && std::erase_if(sizes, [&](auto size) { return size >= *cap; }) > 0) {
    sizes.push_back(*cap);
  }
  return sizes;
}

double round_seconds(const heat& of) {
  double total = 0;
  for (const contender_result& each : of.contenders) total += each.times.min;
  return total;
}

/// Extrapolates linearly from the last two heats.
bool would_take_too_long(std::span<const heat> done, std::uint64_t size) {
  if (done.size() < 2) return false;
  const heat& last = done.back();
  const heat& before = done[done.size() - 2];
  const double slope =
      (round_seconds(last) - round_seconds(before)) / static_cast<double>(last.size - before.size);
  return round_seconds(last) + std::max(slope, 0.0) * static_cast<double>(size - last.size) >
         longest_round_seconds;
}

}  // namespace

overview_column gpu_column(const contender& who, const std::string& name) {
  const memory_kind memory = who.data.value_or(memory_kind::host);
  if (memory == memory_kind::device) return {who, name, "resident"};
  if (memory == memory_kind::host) return {who, name, "with transfers"};
  return {who, name, std::string(densefold::to_string(memory))};
}

overview survey_machine() {
  overview all;
  for (const backend_info& each : list_backends()) {
    if (each.name == "cpu") all.cpu = each.detail;
    if (each.name != "cuda") continue;
    all.gpus = each.detail;
    all.has_gpu = each.available;
  }
  return all;
}

overview plan_overview(std::span<const std::string> backends, std::span<const memory_kind> data,
                       const context_options& options) {
  overview all = survey_machine();
  for (auto at = backends.begin(); at != backends.end(); ++at) {
    add_columns(all, *at, std::count(backends.begin(), at, *at), data, options);
  }
  if (!backends.empty()) return all;

  add_columns(all, "cpu", 0, {}, options);
  if (!all.has_gpu) return all;
  for (const std::string& gpu : usable_gpus(all, options)) add_columns(all, gpu, 0, data, options);
  all.has_gpu = all.columns.size() > 1;
  return all;
}

workload_results run_overview_row(const workload& work, std::span<const overview_column> columns,
                                  const overview_options& options) {
  std::vector<contender> contenders;
  for (const overview_column& each : columns) contenders.push_back(each.who);
  // The first call warms up, and the spread leaves out the slowest turn.
  const schedule plan{.warmup = {options.warmup_calls.value_or(0)},
                      .timed = {options.timed_calls, 0.03, turns_per_run},
                      .is_overview = true};

  workload_results row{work.name, work.description, work.unit};
  for (const std::uint64_t size : sizes_up_to(work.sizes.overview, options.max_size)) {
    if (would_take_too_long(row.heats, size)) break;
    const problem task = work.at_size(size);
    if (options.on_size) options.on_size(size);
    context trusted =
        context::open(size <= largest_for_reference ? "reference" : "cpu", {.threads = 1});
    row.heats.push_back(run_heat(task, answer(task, trusted), contenders, plan));
  }
  return row;
}

}  // namespace densefold::cli::bench

#include <iostream>
#include <ranges>

#include "base/wording.hpp"
#include "cli/bench/fresh_process.hpp"
#include "cli/bench/operations.hpp"
#include "cli/bench/results.hpp"
#include "cli/bench/sweep.hpp"
#include "cli/flags/backend.hpp"
#include "cli/flags/values.hpp"
#include "cli/messages.hpp"

namespace densefold::cli {
namespace bench {
namespace {

constexpr std::uint64_t max_size = 1'000'000'000;
constexpr std::uint64_t max_calls = 10'000'000;

std::uint64_t parse_count_within(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const std::uint64_t count = parse_count(text);
  if (count < least || count > most) reject(text, detail::concat(least, " to ", most));
  return count;
}

operation parse_operation(std::string_view text) {
  using enum operation;
  return parse_choice<operation>(
      text,
      {{"fold", fold}, {"voxel", voxel}, {"frames", frames}, {"surface", surface}, {"noop", noop}});
}

memory_kind parse_memory_kind(std::string_view text) {
  using enum memory_kind;
  return parse_choice<memory_kind>(text, {{"host", host},
                                          {"pinned", pinned},
                                          {"device", device},
                                          {"managed", managed},
                                          {"shared", shared}});
}

measurement measure_afresh(const workload& work, const contender& who, const schedule& plan) {
  return blaming(who.backend.empty() ? "" : who.backend + ": ",
                 [&] { return in_fresh_process([&] { return measure(work, who, plan); }); });
}

void require_no_failures(const results& all) {
  for (const heat& each : all.heats) {
    for (const measurement& found : each.contenders) {
      if (found.failures == 0) continue;
      detail::fail<backend_error>(found.backend.str(), ": ", found.failures, " of ",
                                  detail::counted(found.timed_calls, "call"),
                                  " failed. The first: ", found.first_failure.str());
    }
  }
}

class bench_run {
 public:
  std::vector<flag_group> flags() {
    flag_group backend_flags = backend_.flags();
    backend_flags.flags[0] = {
        .names = "--backend",
        .value_name = "NAME",
        .help =
            "Any that densefold backends lists; several are compared [DENSEFOLD_BACKEND, else cpu]",
        .set = [this](auto text) { backends_.emplace_back(text); },
        .is_repeated = true};
    backend_flags.flags.push_back(
        {"--data", "KINDS",
         "Where input and output live: host, pinned, device, managed or shared; a list compares "
         "them [pinned for cuda, shared for another process, else host]",
         [this](auto text) {
           for (const auto each : split_list(text)) data_.emplace_back(parse_memory_kind(each));
         }});
    return {{"Options",
             {{"OP", "NAME", "fold, voxel, frames, surface or noop",
               [this](auto text) {
                 op_ = parse_operation(text);
                 op_name_ = text;
               },
               required},
              {"--input", "PATH",
               "A recording; for fold, cases as densefold fold takes them [generated]",
               [this](std::string_view text) {
                 if (text.empty()) reject(text, "a path");
                 input_.file_flag().set(text);
               }},
              {"--size", "N",
               "Events, or chunks of a fold; a recording is cut or repeated [all, or 20M; 4096]",
               [this](auto text) { size_ = parse_count_within(text, 1, max_size); }},
              {"--warmup", "N", "Calls between the first and the timed ones [a tenth of the time]",
               [this](auto text) { warmup_ = parse_count_within(text, 0, max_calls); }},
              {"--iters", "N", "Timed calls [for a second, and at least 10]",
               [this](auto text) { iters_ = parse_count_within(text, 1, max_calls); }},
              {"--sweep", "", "Try sizes up to --size, to find where one backend overtakes another",
               [this](auto) { is_sweep_ = true; }},
              {"--json", "", "Print JSON", [this](auto) { wants_json_ = true; }}}},
            std::move(backend_flags),
            input_.option_flags()};
  }

  void run() const {
    const std::vector<contender> candidates = contenders();
    check_usage(candidates.size());
    // Time the baselines first, so that an unusable backend fails before a large input is made.
    std::vector<double> noop_seconds;
    for (const contender& who : candidates) {
      const schedule brief{.warmup = {.calls = 10}, .timed = baseline_quota};
      noop_seconds.push_back(measure_afresh(noop_workload(), who, brief).times.p50);
    }

    const subject what = subject_of(op_, input_);
    results all{.op = op_name_,
                .description = what.description,
                .origin = what.origin,
                .unit = what.unit,
                .clock_seconds = baseline_seconds([] {}),
                .noop_seconds = std::move(noop_seconds),
                .is_sweep = is_sweep_};
    const std::vector<std::uint64_t> sizes =
        is_sweep_ ? sweep_sizes(what.smallest_size, size_.value_or(what.largest_size))
                  : std::vector{size_.value_or(what.default_size)};
    // Run the largest size first, since it meets any fault that the input has.
    for (const std::uint64_t size : std::views::reverse(sizes)) {
      all.heats.insert(all.heats.begin(), run_heat(what.at_size(size), candidates));
    }
    std::cout << (wants_json_ ? to_json(all) : to_table(all)) << std::flush;
    require_no_failures(all);
  }

 private:
  std::vector<contender> contenders() const {
    std::vector<contender> candidates;
    for (const std::string& name : backends_.empty() ? std::vector<std::string>(1) : backends_) {
      if (data_.empty()) candidates.push_back({name, backend_.options});
      for (const memory_kind memory : data_) candidates.push_back({name, backend_.options, memory});
    }
    return candidates;
  }

  void check_usage(std::size_t num_contenders) const {
    const io::open_options& reading = input_.options;
    const bool has_input = !input_.path.empty();
    const bool has_events = op_ != operation::fold && op_ != operation::noop;
    if (op_ == operation::noop && (has_input || size_ || is_sweep_)) {
      throw argument_error("noop has no input, and so takes no --input, --size or --sweep");
    }
    if (op_ == operation::fold && has_input && (size_ || is_sweep_)) {
      throw argument_error(
          "the cases of --input have their own size; leave out --size and --sweep");
    }
    if (reading.sensor && !has_events) throw argument_error("--sensor applies only to events");
    if ((!reading.stream.empty() || !reading.columns.empty() || reading.time_unit) &&
        !(has_events && has_input)) {
      throw argument_error("--stream, --columns and --time-unit apply only to a recording");
    }
    if (is_sweep_ && num_contenders < 2) {
      throw argument_error("--sweep compares: give --backend twice, or two kinds of --data");
    }
  }

  heat run_heat(const workload& work, const std::vector<contender>& candidates) const {
    const double seconds = is_sweep_ ? 0.1 : 1;
    const schedule plan{.warmup = {warmup_, seconds / 10},
                        .timed = {iters_, seconds, is_sweep_ ? 5U : 10U}};
    heat ran{work.size, work.input_bytes, work.output_bytes()};
    for (const contender& who : candidates)
      ran.contenders.push_back(measure_afresh(work, who, plan));
    return ran;
  }

  operation op_ = operation::noop;
  std::string op_name_;
  recording_input input_;
  backend_choice backend_;
  std::vector<std::string> backends_;
  std::vector<memory_kind> data_;
  std::optional<std::uint64_t> size_;
  std::optional<std::uint64_t> warmup_;
  std::optional<std::uint64_t> iters_;
  bool is_sweep_ = false;
  bool wants_json_ = false;
};

}  // namespace
}  // namespace bench

command bench_command() {
  return make_command<bench::bench_run>(
      "bench", "Time an operation on one backend, or compare several",
      "Each backend runs in a fresh process, and its result is checked against the reference's.\n"
      "Example: densefold bench voxel --input street.raw --backend cpu --backend cuda");
}

}  // namespace densefold::cli

#include <iostream>
#include <map>
#include <ranges>

#include "base/wording.hpp"
#include "cli/bench/output/figures.hpp"
#include "cli/bench/output/output.hpp"
#include "cli/bench/verdict.hpp"
#include "cli/commands/bench_input.hpp"
#include "cli/flags/backend.hpp"
#include "cli/flags/output.hpp"
#include "cli/flags/values.hpp"
#include "cli/messages.hpp"
#include "cli/terminal.hpp"
#include "scene/workloads.hpp"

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

/// As in "all, voxel, frames".
std::string operation_names() {
  std::string names = "all";
  for (const workload& each : all_workloads({})) names += ", " + each.name;
  return names;
}

workload workload_named(std::string_view name, const event_source& source) {
  for (const workload& each : all_workloads(source)) {
    if (each.name == name) return each;
  }
  reject(name, "one of " + operation_names());
}

memory_kind parse_memory_kind(std::string_view text) {
  using enum memory_kind;
  return parse_choice<memory_kind>(text, {{"host", host},
                                          {"pinned", pinned},
                                          {"device", device},
                                          {"managed", managed},
                                          {"shared", shared}});
}

/// A flag that was given and that only says how to read a recording, or null.
const char* recording_flag_in(const io::open_options& reading) {
  if (!reading.stream.empty()) return "--stream";
  if (!reading.columns.empty()) return "--columns";
  if (reading.time_unit) return "--time-unit";
  if (reading.shift_time) return "--shift-time";
  if (!reading.input_format.empty()) return "--input-format";
  return reading.one_based ? "--one-based" : nullptr;
}

/// Makes the events of each size only once. That may print a warning, so it clears `progress`.
event_source remembering(event_source source, status_line& progress) {
  const auto made =
      std::make_shared<std::map<std::uint64_t, std::shared_ptr<const events::table>>>();
  source.make = [made, make = source.make, &progress](std::uint64_t count) {
    auto& stream = (*made)[count];
    if (stream) return stream;
    progress.clear();
    return stream = make(count);
  };
  return source;
}

heat run_against_reference(const problem& task, std::span<const contender> contenders,
                           const schedule& plan) {
  context reference = context::open("reference");
  return run_heat(task, answer(task, reference), contenders, plan);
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

/// A workload that does not fit in memory is a result, not an error.
void require_no_failures(const overview& all) {
  for (const workload_results& row : all.rows) {
    for (const heat& each : row.heats) {
      for (std::size_t i = 0; i < all.columns.size(); ++i) {
        const contender_result& found = each.contenders[i];
        if (found.has_times() || found.lacked_room) continue;
        detail::fail<backend_error>(all.columns[i].label(), " failed on ", row.name, ": ",
                                    found.failure);
      }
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
            "Any that densefold backends lists; several are compared [DENSEFOLD_BACKEND, else cpu; "
            "for all, cpu and each GPU]",
        .set = [this](auto text) { backends_.emplace_back(text); },
        .is_repeated = true};
    backend_flags.flags.push_back(
        {"--data", "KINDS",
         "Where input and output live: host, pinned, device, managed or shared; a list compares "
         "them [pinned for cuda, shared for another process, else host]",
         [this](auto text) {
           for (const auto each : split_list(text)) data_.emplace_back(parse_memory_kind(each));
         }});
    return {
        {"Options",
         {{"OP", "NAME", "One of " + operation_names(),
           [this](auto text) {
             takes_ = text == "all" ? input_kind::recording : workload_named(text, {}).takes;
             op_ = text;
           },
           required},
          {"--input", "PATH",
           "A recording; for fold, cases as densefold fold takes them [generated]",
           [this](std::string_view text) {
             if (text.empty()) reject(text, "a path");
             input_.file_flag().set(text);
           }},
          {"--size", "N",
           "Events, chunks or requests; a recording is cut or repeated. For all, the most to try",
           [this](auto text) { size_ = parse_count_within(text, 1, max_size); }},
          {"--warmup", "N", "Calls between the first and the timed ones [a tenth of the time]",
           [this](auto text) { warmup_ = parse_count_within(text, 0, max_calls); }},
          {"--iters", "N",
           "Timed calls; with under 3, backends tie [for a second, and at least 10]",
           [this](auto text) { iters_ = parse_count_within(text, 1, max_calls); }},
          {"--sweep", "", "Try sizes up to --size, to find where one backend overtakes another",
           [this](auto) { is_sweep_ = true; }},
          {"--png", "PATH", "For all: draw the results as a chart",
           [this](auto text) { png_ = parse_output(text, {".png"}); }},
          {"--json", "", "Print JSON", [this](auto) { wants_json_ = true; }}}},
        std::move(backend_flags),
        input_.option_flags()};
  }

  void run() const {
    check_usage();
    op_ == "all" ? run_all() : run_one();
  }

 private:
  void run_one() const {
    const std::vector<contender> candidates = contenders();
    // Time the baselines first, so that an unusable backend fails before a large input is made.
    std::vector<double> noop_seconds;
    for (const contender& who : candidates) {
      const schedule brief{.warmup = {.calls = 10}, .timed = baseline_quota};
      const heat alone = run_against_reference(noop_workload().at_size(1), {&who, 1}, brief);
      noop_seconds.push_back(alone.contenders[0].times.p50);
    }

    const workload work = chosen_workload();
    results all{{work.name, work.description, work.unit},
                input_.path.string(),
                baseline_seconds([] {}),
                std::move(noop_seconds),
                is_sweep_};
    const std::vector<std::uint64_t> sizes =
        is_sweep_ ? sweep_sizes(work.sizes.smallest, size_.value_or(work.sizes.largest))
                  : std::vector{size_.value_or(work.sizes.usual)};
    const double seconds = is_sweep_ ? 0.1 : 1;
    const schedule plan{.warmup = {warmup_, seconds / 10},
                        .timed = {iters_, seconds, is_sweep_ ? turns_per_run : 10}};
    // Run the largest size first, since it meets any fault that the input has.
    for (const std::uint64_t size : std::views::reverse(sizes)) {
      all.heats.insert(all.heats.begin(),
                       run_against_reference(work.at_size(size), candidates, plan));
    }
    std::cout << (wants_json_ ? to_json(all) : to_table(all)) << std::flush;
    require_no_failures(all);
  }

  void run_all() const {
    if (!png_.empty()) check_output("--png", png_, input_.path);
    overview all = plan_overview(backends_, data_, backend_.options);
    all.origin = input_.path.string();

    status_line progress;
    std::vector<workload> list = all_workloads(
        remembering(input_.path.empty() ? generated() : read_recording(input_).source, progress));
    std::erase_if(list, [](const workload& each) { return each.sizes.overview.empty(); });
    for (const workload& work : list) {
      const auto show = [&](std::uint64_t size) {
        progress.show(detail::concat('[', all.rows.size() + 1, '/', list.size(), "] ", work.name,
                                     ", ", size_text(size), ' ', work.unit, 's'));
      };
      all.rows.push_back(blaming(work.name + ": ", [&] {
        return run_overview_row(work, all.columns, {size_, warmup_, iters_, show});
      }));
    }
    progress.clear();
    std::cout << (wants_json_ ? to_json(all) : to_table(all)) << std::flush;
    if (!png_.empty()) detail::write_picture(png_, to_chart(all));
    require_no_failures(all);
  }

  event_source generated() const {
    return generated_scene(input_.options.sensor.value_or(scene::standard_sensor));
  }

  workload chosen_workload() const {
    if (input_.path.empty()) return workload_named(op_, generated());
    if (takes_ == input_kind::fold_cases) return read_fold_cases(input_.path);
    const recorded_events recording = read_recording(input_);
    workload work = workload_named(op_, recording.source);
    work.sizes.usual = recording.count;
    work.sizes.largest = std::max(work.sizes.largest, recording.count);
    return work;
  }

  std::vector<contender> contenders() const {
    std::vector<contender> candidates;
    for (const std::string& name : backends_.empty() ? std::vector<std::string>(1) : backends_) {
      if (data_.empty()) candidates.push_back({name, backend_.options});
      for (const memory_kind memory : data_) candidates.push_back({name, backend_.options, memory});
    }
    return candidates;
  }

  void check_usage() const {
    const io::open_options& reading = input_.options;
    const bool has_input = !input_.path.empty();
    const bool has_events = takes_ == input_kind::recording;
    if (op_ == "noop" && (has_input || size_ || is_sweep_)) {
      throw argument_error("noop has no input, and so takes no --input, --size or --sweep");
    }
    if (takes_ == input_kind::none && (has_input || reading.sensor)) {
      throw argument_error(op_ + " makes its own input, and so takes no --input or --sensor");
    }
    if (takes_ == input_kind::fold_cases && has_input && (size_ || is_sweep_)) {
      throw argument_error(
          "the cases of --input have their own size; leave out --size and --sweep");
    }
    if (reading.sensor && !has_events) throw argument_error("--sensor applies only to events");
    if (const char* given = recording_flag_in(reading);
        given != nullptr && !(has_events && has_input)) {
      detail::fail<argument_error>(given, " applies only to a recording");
    }
    if (op_ == "all" && is_sweep_) {
      throw argument_error("all tries several sizes by itself; leave out --sweep");
    }
    if (op_ != "all" && !png_.empty()) throw argument_error("--png applies only to bench all");
    if (!png_.empty() && is_standard_output(png_)) {
      throw argument_error("--png needs a file, since the results go to standard output");
    }
    if (is_sweep_ && contenders().size() < 2) {
      throw argument_error("--sweep compares: give --backend twice, or two kinds of --data");
    }
  }

  std::string op_;
  input_kind takes_ = input_kind::none;
  recording_input input_;
  backend_choice backend_;
  std::vector<std::string> backends_;
  std::vector<memory_kind> data_;
  std::optional<std::uint64_t> size_;
  std::optional<std::uint64_t> warmup_;
  std::optional<std::uint64_t> iters_;
  std::filesystem::path png_;
  bool is_sweep_ = false;
  bool wants_json_ = false;
};

}  // namespace
}  // namespace bench

command bench_command() {
  return make_command<bench::bench_run>(
      "bench", "Find what your GPU is faster at, or time one operation",
      "Results are checked before they are timed. Backends take turns, and a difference within\n"
      "their spread is a tie. bench all compares the CPU with each GPU.\n"
      "Examples: densefold bench all --png bench.png\n"
      "          densefold bench voxel --input street.raw --backend cpu --backend cuda");
}

}  // namespace densefold::cli

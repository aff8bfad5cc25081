#include "cli/bench/measurement.hpp"

#include <algorithm>
#include <vector>

#include "base/errors.hpp"
#include "cli/bench/peak_memory.hpp"
#include "scene/workloads.hpp"

namespace densefold::cli::bench {
namespace {

/// The quickest memory that the host can use too, so that backends are compared on the same terms.
memory_kind usual_memory(const context& ctx) {
  if (ctx.capabilities().is_remote) return memory_kind::shared;
  if (!ctx.capabilities().runs_on_gpu) return memory_kind::host;
  return ctx.options().memory == gpu_memory::managed ? memory_kind::managed : memory_kind::pinned;
}

/// Reads and writes outputs a piece at a time, so that it adds nothing to the peak of memory.
class output_checker {
 public:
  explicit output_checker(const workload& work) : work_(work) {}

  void check(context& ctx, const trial& made, std::string_view which_call) {
    for_each_piece(made, [&](mutable_bytes_view piece, std::span<const std::byte> expected) {
      ctx.copy(piece, {room_.data(), piece.size});
      if (!scene::agrees(std::span(room_).first(piece.size), expected, work_.tolerance)) {
        detail::fail<backend_error>("the result of the ", which_call,
                                    " call differs from the reference's");
      }
    });
  }

  /// Overwrites the outputs, so that a later check cannot pass on what an earlier call wrote.
  void poison(context& ctx, const trial& made) {
    std::ranges::fill(room_, std::byte{0x5A});
    for_each_piece(made, [&](mutable_bytes_view piece, std::span<const std::byte>) {
      ctx.copy({room_.data(), piece.size}, piece);
    });
  }

 private:
  template <class Use>
  void for_each_piece(const trial& made, const Use& use) const {
    for (std::size_t i = 0; i < made.outputs.size(); ++i) {
      const mutable_bytes_view whole = made.outputs[i];
      for (std::size_t at = 0; at < whole.size; at += room_.size()) {
        const std::size_t size = std::min(room_.size(), whole.size - at);
        use({static_cast<std::byte*>(whole.data) + at, size, whole.memory},
            std::span(work_.expected[i]).subspan(at, size));
      }
    }
  }

  const workload& work_;
  std::vector<std::byte> room_ = std::vector<std::byte>(std::size_t{256} << 10);
};

void add_costs(call_costs& total, const call_costs& more) {
  for (const auto direction : {&call_costs::to_device, &call_costs::to_host}) {
    (total.*direction).copies += (more.*direction).copies;
    (total.*direction).bytes += (more.*direction).bytes;
  }
  total.allocations += more.allocations;
  total.launches += more.launches;
  total.waits += more.waits;
  total.scratch_bytes = std::max(total.scratch_bytes, more.scratch_bytes);
}

/// `seconds` has room for every call.
void time_calls(const context& ctx, const trial& made, const call_quota& quota,
                std::span<double> seconds, measurement& found) {
  std::size_t num_good = 0;
  bool has_last_failed = false;
  std::vector<std::string> backends;
  found.timed_calls = quota.spend([&] {
    try {
      seconds[num_good] = seconds_of(made.call);
      has_last_failed = false;
    } catch (const error& failure) {
      if (found.failures++ == 0) found.first_failure = fixed_text(failure.what());
      has_last_failed = true;
      return;
    }
    ++num_good;
    const report& last = ctx.last_report();
    add_costs(found.costs, last.costs);
    if (std::ranges::count(backends, last.backend) == 0) backends.emplace_back(last.backend);
  });
  if (num_good == 0) throw backend_error("every timed call failed: " + found.first_failure.str());
  if (has_last_failed) made.call();  // A failed call leaves no output to check.

  found.times = summarize(seconds.first(num_good));
  std::string joined;
  for (const std::string& name : backends) joined.append(joined.empty() ? "" : "+").append(name);
  found.ran_on = fixed_text(joined);
}

/// A copy that moves as many bytes, read and written, as the input and the output have.
double time_memcpy(context& ctx, const workload& work, memory_kind memory) {
  const std::uint64_t size = (work.input_bytes + work.output_bytes()) / 2;
  storage from = ctx.allocate(size, memory);
  storage to = ctx.allocate(size, memory);
  ctx.copy(to.bytes(), from.bytes());  // Pages that were never written would all be the same one.
  return baseline_seconds([&] { ctx.copy(from.bytes(), to.bytes()); });
}

std::string gpu_description() {
  for (const backend_info& each : list_backends()) {
    if (each.name == "cuda") return each.detail;
  }
  return {};
}

}  // namespace

measurement measure(const workload& work, const contender& who, const schedule& plan) {
  measurement found;
  output_checker checker(work);
  std::vector<double> seconds(plan.timed.most_calls());
  const peak_memory peak;

  std::optional<context> opened;
  found.open_seconds = seconds_of([&] { opened = context::open(who.backend, who.options); });
  context& ctx = *opened;  // NOLINT(bugprone-unchecked-optional-access)
  found.backend = fixed_text(ctx.name());
  found.is_remote = ctx.capabilities().is_remote;
  found.data = who.data.value_or(usual_memory(ctx));
  {
    trial made;
    found.place_seconds = seconds_of([&] { made = work.place(ctx, found.data); });
    found.first_call_seconds = seconds_of(made.call);
    found.first_ran_on = fixed_text(ctx.last_report().backend);
    found.is_checked = ctx.capabilities().computes;
    if (found.is_checked) {
      checker.check(ctx, made, "first");
      checker.poison(ctx, made);
    }

    found.warmup_calls = plan.warmup.spend(made.call);
    time_calls(ctx, made, plan.timed, seconds, found);
    found.peak_memory_bytes = peak.bytes();
    if (found.is_checked) checker.check(ctx, made, "last");
  }
  found.memcpy_seconds = time_memcpy(ctx, work, found.data);
  if (ctx.capabilities().may_use_gpu && ctx.options().cuda_device) {
    found.gpu = fixed_text(gpu_description());
  }
  return found;
}

}  // namespace densefold::cli::bench

#include "cli/bench/measurement.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "dispatch/buffer.hpp"
#include "scene/workloads.hpp"

namespace densefold::cli::bench {
namespace {

constexpr std::size_t piece_bytes = std::size_t{256} << 10;

/// The quickest memory that the host can use too, so that backends are compared on the same terms.
memory_kind usual_memory(const context& ctx) {
  if (ctx.capabilities().is_remote) return memory_kind::shared;
  if (!ctx.capabilities().runs_on_gpu) return memory_kind::host;
  return ctx.options().memory == gpu_memory::managed ? memory_kind::managed : memory_kind::pinned;
}

/// Gives `use` each piece of `whole`, and its offset.
template <class Use>
void for_each_piece(mutable_bytes_view whole, const Use& use) {
  for (std::size_t at = 0; at < whole.size; at += piece_bytes) {
    use({static_cast<std::byte*>(whole.data) + at, std::min(piece_bytes, whole.size - at),
         whole.memory},
        at);
  }
}

/// Times a copy whose bytes read and bytes written add up to `total_bytes`.
double time_memcpy(context& ctx, std::uint64_t total_bytes, memory_kind memory) {
  const std::uint64_t size = total_bytes / 2;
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

answer::answer(const problem& task, context& trusted) : source(trusted.name()) {
  const trial made = task.place(trusted, memory_kind::host);
  made.call();
  for (const mutable_bytes_view& output : made.outputs()) {
    const auto* first = static_cast<const std::byte*>(output.data);
    outputs.emplace_back(first, first + output.size);
  }
}

std::uint64_t answer::size_bytes() const {
  std::uint64_t total = 0;
  for (const std::vector<std::byte>& each : outputs) total += each.size();
  return total;
}

timed_run::timed_run(const problem& task, const answer& expected, const contender& who,
                     const schedule& plan)
    : task_(task),
      expected_(expected),
      plan_(plan),
      seconds_(plan.timed.calls.value_or(plan.timed.most_calls)),
      piece_(piece_bytes),
      peak_(plan.is_overview ? std::nullopt : std::make_optional<peak_memory>()),
      ctx_(open(who)) {
  found_.backend = fixed_text(ctx_.name());
  found_.is_remote = ctx_.capabilities().is_remote;
  found_.is_checked = ctx_.capabilities().computes && !plan.is_rematch;
  found_.data = who.data.value_or(usual_memory(ctx_));
  found_.place_seconds = seconds_of([&] { trial_ = task.place(ctx_, found_.data); });
  found_.first_call_seconds = seconds_of(trial_.call);
  found_.first_ran_on = fixed_text(last_report().backend);
  if (found_.is_checked) {
    check("first");
    poison();
  }
  found_.warmup_calls = plan.warmup.spend(trial_.call);
}

void timed_run::take_turn() {
  const std::uint64_t first = found_.timed_calls - found_.failures;
  plan_.timed.share(turns_taken_++, turns_per_run).spend([&] { time_call(); });
  const std::uint64_t count = found_.timed_calls - found_.failures - first;
  if (count == 0) return;
  found_.turn_medians.at(found_.num_turns++) =
      summarize(std::span(seconds_).subspan(first, count)).p50;
}

measurement timed_run::finish() {
  const std::uint64_t num_good = found_.timed_calls - found_.failures;
  if (num_good == 0) throw backend_error("every timed call failed: " + found_.first_failure.str());
  if (has_last_failed_) trial_.call();  // A failed call leaves no output to check.
  if (peak_) found_.peak_memory_bytes = peak_->bytes();
  if (found_.is_checked) check("last");
  trial_ = {};

  found_.times = summarize(std::span(seconds_).first(num_good));
  found_.ran_on = fixed_text(detail::joined(ran_on_, "+"));
  if (plan_.is_overview || plan_.is_rematch) return found_;

  found_.memcpy_seconds =
      time_memcpy(ctx_, task_.input_bytes + expected_.size_bytes(), found_.data);
  if (ctx_.capabilities().may_use_gpu && ctx_.options().cuda_device) {
    found_.gpu = fixed_text(gpu_description());
  }
  return found_;
}

context timed_run::open(const contender& who) {
  std::optional<context> opened;
  found_.open_seconds = seconds_of([&] { opened = context::open(who.backend, who.options); });
  return std::move(*opened);  // NOLINT(bugprone-unchecked-optional-access)
}

const report& timed_run::last_report() const {
  return trial_.stream_report ? *trial_.stream_report : ctx_.last_report();
}

void timed_run::time_call() {
  double& seconds = seconds_[found_.timed_calls++ - found_.failures];
  try {
    seconds = seconds_of(trial_.call);
    has_last_failed_ = false;
  } catch (const error& failure) {
    if (found_.failures++ == 0) found_.first_failure = fixed_text(failure.what());
    has_last_failed_ = true;
    return;
  }
  const report& last = last_report();
  const std::uint64_t most_scratch = std::max(found_.costs.scratch_bytes, last.costs.scratch_bytes);
  detail::add_to(found_.costs, last.costs);
  found_.costs.scratch_bytes = most_scratch;
  if (std::ranges::count(ran_on_, last.backend) == 0) ran_on_.emplace_back(last.backend);
}

void timed_run::check(std::string_view which_call) {
  const auto require = [&](bool is_right) {
    if (is_right) return;
    detail::fail<wrong_result>("the result of the ", which_call, " call differs from the ",
                               expected_.source, " backend's");
  };
  const std::vector<mutable_bytes_view> outputs = trial_.outputs();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::span<const std::byte> right = expected_.outputs[i];
    require(outputs[i].size == right.size());
    for_each_piece(outputs[i], [&](mutable_bytes_view piece, std::size_t at) {
      ctx_.copy(piece, {piece_.data(), piece.size});
      require(scene::agrees(std::span(piece_).first(piece.size), right.subspan(at, piece.size),
                            task_.tolerance));
    });
  }
}

/// Overwrites the outputs, so that a later check cannot pass on what an earlier call wrote.
void timed_run::poison() {
  std::ranges::fill(piece_, std::byte{0x5A});
  for (const mutable_bytes_view& output : trial_.outputs()) {
    for_each_piece(output, [&](mutable_bytes_view piece, std::size_t) {
      ctx_.copy({piece_.data(), piece.size}, piece);
    });
  }
}

}  // namespace densefold::cli::bench

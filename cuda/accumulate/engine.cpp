#include "cuda/accumulate/engine.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "base/errors.hpp"
#include "base/host_memory.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/trace.hpp"
#include "dispatch/job/as_stream.hpp"
#include "dispatch/job/host_survey.hpp"
#include "dispatch/job/host_worker.hpp"

namespace densefold::detail::cuda {
namespace {

bool has_part_in(const input& in, memory_kind memory) {
  return std::ranges::count(in.parts, memory, &buffer::memory) > 0;
}

[[noreturn]] void fail_to_fit(gpu& device, const char* what) {
  fail<limit_error>("cuda: the budget of ", device.scratch().budget_bytes(),
                    " bytes, or what is free, is too small for ", what, ". Raise ",
                    option("budget_bytes"), ", or use the cpu backend");
}

/// The arguments for `count` of a job's `num_samples` samples, from `first` on.
std::vector<buffer> arguments_of_samples(buffers arguments, std::uint64_t num_samples,
                                         std::uint64_t first, std::uint64_t count) {
  std::vector<buffer> own(arguments.begin(), arguments.end());
  for (const std::size_t each : {job_operation::output, job_operation::reports,
                                 job_operation::placements, job_operation::augments}) {
    const std::uint64_t sample_bytes = own[each].size_bytes / num_samples;
    own[each] = own[each].subrange(first * sample_bytes, count * sample_bytes);
  }
  return own;
}

}  // namespace

bool survey_engine::is_for_the_device(const input& in) const {
  if (has_part_in(in, memory_kind::device)) return true;
  // Managed events that cannot stay on the device would cross the bus twice.
  std::uint64_t paged_bytes = 0;
  for (const buffer& part : in.parts) {
    if (device_.pages().is_paged(part)) paged_bytes += part.size_bytes;
  }
  return (paged_bytes > 0 && paged_bytes <= device_.scratch().budget_bytes() / 2) ||
         (paged_bytes == 0 && has_part_in(in, memory_kind::managed));
}

void survey_engine::run(const survey_operation& op, buffers arguments, const input& in,
                        outcome& result) {
  const trace_range range("survey");
  if (is_for_the_device(in)) {
    if (has_part_in(in, memory_kind::pinned)) device_.wait_for_caller();
    if (runner_.survey(op, in, arguments[survey_operation::results].as<survey_result>())) return;
    if (has_part_in(in, memory_kind::device)) fail_to_fit(device_, "a survey of the events");
  }
  device_.wait_for_caller();
  host_survey().run(op, arguments, in, result);
}

void job_engine::run(const job_operation& job, buffers arguments, const input& in, outcome&) {
  const trace_range range("job");
  if (try_at_once(job, arguments, in)) return;
  const buffer& output = arguments[job_operation::output];
  device_.plan_outputs({&output, 1});
  if (!device_.pages().passes(output)) device_.pages().fetch(output, device_.work());
  if (in.samples.size() > 1) device_.pages().pass_through(in.parts);
  run_in_parts(job, arguments, in);
}

bool job_engine::try_at_once(const job_operation& job, buffers arguments, const input& in) {
  if (!runner_.prepare(job, arguments, in, true)) return false;
  if (has_part_in(in, memory_kind::pinned)) device_.wait_for_caller();
  const std::shared_ptr<ticket> queued = runner_.queue();
  queued->collect(arguments, device_.costs());
  device_.pages().release_finished();
  runner_.deliver();
  return true;
}

void job_engine::run_in_parts(const job_operation& job, buffers arguments, const input& in) {
  const std::uint64_t size = in.samples.size();
  if (size == 1 || job.is_time_first) {
    for (std::uint64_t i = 0; i < size; ++i) run_sample(job, arguments, in, i);
    return;
  }
  for (const auto& [first, count] :
       {std::pair(std::uint64_t{0}, size / 2), std::pair(size / 2, size - size / 2)}) {
    const std::vector own = arguments_of_samples(arguments, size, first, count);
    const input half{in.parts, in.encoding, in.events, in.samples.subspan(first, count)};
    if (!try_at_once(job, own, half)) run_in_parts(job, own, half);
  }
}

std::shared_ptr<job_ticket> job_engine::try_to_queue(const job_operation& job, buffers arguments,
                                                     const input& in) {
  const trace_range range("queue a job");
  const bool can_queue = !is_pageable(arguments[job_operation::output].memory) &&
                         runner_.prepare(job, arguments, in, false);
  return can_queue ? runner_.queue() : nullptr;
}

sample_report job_engine::make_alone(const job_operation& job, buffers arguments, const input& in,
                                     std::uint64_t index, const buffer& tensor) {
  if (job.is_augmented()) {
    std::vector own = arguments_of_samples(arguments, in.samples.size(), index, 1);
    own[job_operation::output] = tensor;
    if (!try_at_once(job, own, {in.parts, in.encoding, in.events, in.samples.subspan(index, 1)})) {
      fail_to_fit(device_, "an augmented sample");
    }
    return own[job_operation::reports].as<sample_report>()[0];
  }
  sample own = in.samples[index];
  const input events = in.part_for(own);
  event_summary whole{own.events.count};
  if (job.length > 0 && whole.count > 0 && job.for_sample(own).outer().needs_times()) {
    survey_result found;
    const buffer results = to_write(&found, sizeof found);
    outcome unused;
    own.first_part = 0;
    survey_.run({job.cells.rules}, {&results, 1}, {events.parts, encoding::samples, {}, {&own, 1}},
                unused);
    whole = {whole.count, found.first_us, found.latest_us};
  }
  return run_as_stream(stream_, job, arguments, in, index, whole, tensor, UINT64_MAX);
}

void job_engine::run_sample(const job_operation& job, buffers arguments, const input& in,
                            std::uint64_t index) {
  // With time first, the sample's tensor is made apart, and then its items are moved to their
  // places.
  const buffer& output = arguments[job_operation::output];
  const std::uint64_t num_samples = in.samples.size();
  const std::uint64_t tensor_bytes = output.size_bytes / num_samples;
  const std::uint64_t items = job.is_time_first && num_samples > 1 ? job.num_items() : 1;
  const bool is_on_host = !is_resident(output.memory) || device_.pages().passes(output);
  storage apart;
  buffer tensor = to_write(output.data + index * tensor_bytes, tensor_bytes, output.memory);
  if (items > 1) {
    apart = is_on_host ? allocate_host(tensor_bytes)
                       : device_.allocate(tensor_bytes, memory_kind::device);
    tensor = to_write(apart.data(), tensor_bytes, apart.memory());
  }
  const sample_report report = make_alone(job, arguments, in, index, tensor);
  arguments[job_operation::reports].as<sample_report>()[index] = report;

  const std::uint64_t num_made = report.fault ? 0 : report.length;
  if (num_made == job.length && items <= 1) return;
  const std::uint64_t made_bytes = tensor_bytes / job.length * num_made;
  if (is_on_host) {
    device_.wait_for_work();
    pad_sample(job, tensor.data, num_made);
  } else if (num_made < job.length) {
    device_.work().zero(tensor.data + made_bytes, tensor_bytes - made_bytes);
  }
  for (std::uint64_t i = 0; items > 1 && i < items; ++i) {
    const std::uint64_t item_bytes = tensor_bytes / items;
    std::byte* const place = output.data + (i * num_samples + index) * item_bytes;
    if (is_on_host) {
      std::memcpy(place, tensor.data + i * item_bytes, item_bytes);
    } else {
      device_.work().copy(place, tensor.data + i * item_bytes, item_bytes);
    }
  }
  device_.wait_for_work();
}

}  // namespace densefold::detail::cuda

#include "cuda/accumulate/batch.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/host_memory.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/pinned_ring.hpp"
#include "cuda/runtime/trace.hpp"
#include "densefold/error.hpp"

namespace densefold::detail::cuda {
namespace {

/// With the default chunk, a pass has up to 2 GiB of planes: 58 voxel grids of 5 bins at 1280x720.
constexpr std::uint64_t plane_bytes_per_chunk_event = 128;
/// A stream overlaps its copies in both directions with its kernels, which pays from about here.
constexpr std::uint64_t long_copy_bytes = std::uint64_t{64} << 20;
/// Pinned memory is lost to every other program on the host.
constexpr std::uint64_t max_pinned_bytes = std::uint64_t{512} << 20;

}  // namespace

void batch_runner::add_inputs(buffers arguments, const input& in, bool will_wait) {
  samples_ = in.samples;
  is_captured_ = !will_wait && device_.work().is_capturing();
  upload_.begin(will_wait);
  // The samples may be only some of a batch.
  first_part_ = in.parts.size();
  std::size_t end_part = 0;
  for (const sample& each : samples_) {
    first_part_ = std::min<std::size_t>(first_part_, each.first_part);
    end_part = std::max<std::size_t>(end_part, each.first_part + each.num_parts);
  }
  first_argument_ = end_part - first_part_;
  for (const buffer& part : in.parts.subspan(first_part_, first_argument_)) {
    if (is_captured_ && part.size_bytes > 0 && is_pageable(part.memory)) {
      throw argument_error(
          "cuda: a graph cannot read events in ordinary host memory; use pinned or device memory");
    }
    upload_.add(part);
  }
  for (const buffer& each : arguments) upload_.add(each);
  upload_.close(samples_.size() > 1 ? samples_.size() * sizeof(device_sample) : 0);

  num_events_ = 0;
  load_ = {};
  pass_.samples.size = samples_.size();
  for (const sample& each : samples_) {
    const event_format& events = each.events;
    num_events_ += events.count;
    pass_.samples.num_tiles += divide_up(events.count, tile_events);
    load_.most_in_a_segment = std::max(load_.most_in_a_segment, events.count);
    (is_float(events.x.type) || is_float(events.y.type) ? load_.has_fractions
                                                        : load_.has_integers) = true;
  }
}

bool batch_runner::prepare(const job_operation& job, buffers arguments, const input& in,
                           bool will_wait) {
  pass_ = {};
  pass_.job = job;
  output_ = arguments[job_operation::output];
  num_times_ = arguments[job_operation::times].as<const std::int64_t>().size();
  add_inputs(arguments.subspan(job_operation::times), in, will_wait);
  const std::uint64_t num_segments = samples_.size() * job.segments_each();
  load_.usual_in_a_segment = num_events_ / std::max<std::uint64_t>(num_segments, 1);
  kernels_ = {device_, job, load_, num_segments};
  return !is_better_as_a_stream(will_wait) && lay_out();
}

bool batch_runner::is_better_as_a_stream(bool will_wait) const {
  const job_operation& job = pass_.job;
  const std::uint64_t copied_out = is_resident(output_.memory) ? 0 : output_.size_bytes;
  const std::uint64_t pinned_out = is_pageable(output_.memory) ? output_.size_bytes : 0;
  const bool pins_too_much = upload_.pinned_bytes() + pinned_out > max_pinned_bytes;
  // No stream is augmented, but a batch can be taken a sample at a time.
  if (job.is_augmented()) return pins_too_much && samples_.size() > 1;
  if (pins_too_much) return true;
  if (job.is_hats() && num_events_ > INT32_MAX) return true;
  if (is_captured_) return false;
  const bool is_long = will_wait && load_.most_in_a_segment > device_.chunk_events() &&
                       upload_.uploaded_bytes() >= num_events_;
  if (job.has_windows) return is_long && device_.has_chosen_chunk();
  // A sweep needs planes only for the slices that are open.
  const bool has_many_planes =
      kernels_.segment_bytes() > device_.chunk_events() * plane_bytes_per_chunk_event;
  return is_long || (has_many_planes && !job.has_finisher()) ||
         (will_wait && samples_.size() == 1 &&
          upload_.uploaded_bytes() + copied_out > long_copy_bytes);
}

void batch_runner::arrange(arrangement& memory, std::uint64_t num_segments) {
  const job_operation& job = pass_.job;
  upload_.arrange(memory);
  status_ = {nullptr, samples_.size(), job.length};
  status_.start = memory.take<std::byte>(status_.size_bytes());
  pass_.tile_starts = memory.take<tile_start>(pass_.samples.num_tiles + samples_.size());
  if (job.length == 0) return;
  if (job.cells.rules.may_change_times()) pass_.repaired = memory.take<std::int64_t>(num_events_);
  if (job.is_hats()) index_ = group_index::in(memory, num_events_, num_events_);
  output_on_device_ =
      is_resident(output_.memory) ? output_.data : memory.take<std::byte>(output_.size_bytes);
  pass_.output = job.resamples ? memory.take<std::byte>(output_.size_bytes) : output_on_device_;
  if (device_.pages().is_paged(output_)) memory.set_aside(output_.size_bytes);
  kernels_.arrange(memory, num_segments, pass_);
}

bool batch_runner::lay_out() {
  const std::uint64_t all = std::max<std::uint64_t>(samples_.size() * pass_.job.segments_each(), 1);
  const std::uint64_t most = std::clamp<std::uint64_t>(
      device_.chunk_events() * plane_bytes_per_chunk_event / (kernels_.segment_bytes() + 1), 1,
      all);
  const auto arrange_for = [this](arrangement& memory, std::uint64_t each) {
    arrange(memory, each);
  };
  arrangement least;
  arrange(least, 1);
  if (!device_.scratch().could_hold(least)) return false;
  if (is_captured_) {
    arrangement needs;
    arrange(needs, most);
    segments_at_once_ = device_.scratch().could_hold(needs) ? most : 1;
    ticket_ = std::make_shared<ticket>(device_.device());
    arrangement made(ticket_->capture((segments_at_once_ == most ? needs : least).size_bytes()));
    arrange(made, segments_at_once_);
    ticket_->keep_faults(status_);
    return true;
  }
  // Planes get only what the input leaves of half the budget, so a fuller batch is better halved.
  const bool can_be_halved =
      samples_.size() > 1 && pass_.job.length > 0 && !pass_.job.is_time_first;
  if (can_be_halved && least.charged_bytes() > device_.scratch().budget_bytes() / 8 * 3) {
    return false;
  }
  try {
    segments_at_once_ =
        device_.scratch().fit(workspace::lifetime::per_operation, {"a job", 1, most}, arrange_for);
  } catch (const limit_error&) {
    return false;  // The card is full. A stream may still find room for its smaller chunks.
  }
  ticket_ = idle_ticket();
  return true;
}

std::shared_ptr<ticket> batch_runner::idle_ticket() {
  std::uint64_t idle_bytes = 0;
  std::erase_if(tickets_, [&](const std::shared_ptr<ticket>& each) {
    if (each.use_count() > 1) return false;
    // The first idle ticket stays, however large it is.
    return std::exchange(idle_bytes, idle_bytes + each->pinned_bytes()) > max_pinned_bytes;
  });
  const auto idle = std::ranges::find(tickets_, 1, &std::shared_ptr<ticket>::use_count);
  if (idle != tickets_.end()) return *idle;
  return tickets_.emplace_back(std::make_shared<ticket>(device_.device()));
}

template <class T>
const T* batch_runner::argument_on_device(std::size_t argument) const {
  return reinterpret_cast<const T*>(
      upload_.on_device(first_argument_ + argument - job_operation::times));
}

void batch_runner::fill_samples(device_sample* table) {
  std::uint64_t first_tile = 0;
  std::uint64_t first_event = 0;
  for (const sample& each : samples_) {
    const auto on_device = [&](const field& values) {
      if (values.stride == 0 || each.events.count == 0) return field_reader{};
      return field_reader{
          upload_.on_device(each.first_part - first_part_ + values.part) + values.offset,
          values.stride, values.type};
    };
    const auto& [count, t, x, y, p] = each.events;
    const auto* const moves =
        pass_.job.length > 0
            ? argument_on_device<std::int32_t>(job_operation::first_table + each.table)
            : nullptr;
    std::construct_at(table,
                      event_reader{on_device(t), on_device(x), on_device(y), on_device(p), count},
                      first_tile, first_event, each.start_us, each.end_us, moves, each.remap,
                      each.off_is_negative);
    first_tile += (table++)->tiles();
    first_event += count;
  }
}

/// Uploads all that the kernels read, and clears the status.
check_pass batch_runner::start() {
  const std::uint64_t output_bytes = is_pageable(output_.memory) ? output_.size_bytes : 0;
  pinned_ = ticket_->reserve(device_, round_up(upload_.pinned_bytes(), cache_line_bytes) +
                                          status_.size_bytes() + output_bytes);
  if (samples_.size() == 1) {
    fill_samples(&pass_.samples.only);
  } else {
    fill_samples(reinterpret_cast<device_sample*>(pinned_));
    pass_.samples.all = reinterpret_cast<const device_sample*>(upload_.head_on_device());
  }
  upload_.send(pinned_);
  const std::uint64_t kept_bytes = is_captured_ ? status_.fault_bytes() : 0;
  device_.work().zero(status_.start + kept_bytes, status_.size_bytes() - kept_bytes);
  pass_.faults = status_.faults();
  pass_.findings = status_.findings();
  pass_.placements = status_.placements();
  return {pass_, pass_.job.cells.sensor, pass_.job.cells.rules};
}

std::shared_ptr<ticket> batch_runner::queue() {
  const check_pass checks = start();
  {
    const trace_range range("check events");
    summarise_tiles(device_, checks);
    repair_tiles(device_, checks);
  }
  if (pass_.job.length > 0) make_outputs();
  return finish();
}

void batch_runner::make_outputs() {
  const job_operation& job = pass_.job;
  pass_.times = {argument_on_device<std::int64_t>(job_operation::times), num_times_};
  if (job.has_map) pass_.map = argument_on_device<float>(job_operation::map);
  if (job.is_augmented()) {
    pass_.augments = argument_on_device<augmentation>(job_operation::augments);
  }
  device_.pages().fetch(output_, device_.work());
  if (job.is_hats()) index_groups(device_, pass_, index_, num_events_);
  const std::uint64_t all = samples_.size() * job.segments_each();
  for (; pass_.first_segment < all; pass_.first_segment += pass_.num_segments) {
    pass_.num_segments = std::min(segments_at_once_, all - pass_.first_segment);
    kernels_.run(device_, pass_, load_, index_);
  }
  if (job.resamples) resample_tensors(device_, pass_, output_on_device_);
}

std::shared_ptr<ticket> batch_runner::finish() {
  const trace_range range("download");
  job_status on_host = status_;
  on_host.start = pinned_ + round_up(upload_.pinned_bytes(), cache_line_bytes);
  pinned_ = on_host.start + on_host.size_bytes();
  if (!is_resident(output_.memory)) {
    device_.download(is_pageable(output_.memory) ? pinned_ : output_.data, output_on_device_,
                     output_.size_bytes);
  } else if (device_.pages().passes(output_)) {
    device_.pages().send_back(output_, output_, device_.work());
  }
  device_.download(on_host.start, status_.start, status_.size_bytes());
  ticket_->close(device_, on_host, samples_);
  return std::move(ticket_);
}

void batch_runner::deliver() {
  if (!is_pageable(output_.memory)) return;
  copy_on_host(device_.threads(), output_.data, pinned_, output_.size_bytes);
}

bool batch_runner::survey(const survey_operation& op, const input& in,
                          std::span<survey_result> results) {
  pass_ = {};
  pass_.job.cells.rules = op.rules;
  output_ = {};
  output_on_device_ = nullptr;
  kernels_ = {};
  add_inputs({}, in, true);
  if (!lay_out()) return false;
  check_pass checks = start();
  checks.checks_coordinates = false;
  if (op.wants_extent) {
    find_extents(device_, checks);
  } else {
    summarise_tiles(device_, checks);
    if (op.rules.time_jump != events::on_time_jump::error) repair_tiles(device_, checks);
  }
  const std::shared_ptr<ticket> queued = finish();
  const sample_findings* found = queued->wait(device_.costs()).findings();
  for (survey_result& each : results) {
    const event_summary times = found->summary(1);
    each = {times.first_us, times.latest_us, static_cast<std::int64_t>(found->max_x),
            static_cast<std::int64_t>(found->max_y)};
    ++found;
  }
  return true;
}

}  // namespace densefold::detail::cuda

#include "cuda/stream.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/host_memory.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/trace.hpp"
#include "dispatch/job/host_finish.hpp"

namespace densefold::detail::cuda {
namespace {

/// With the default chunk, 512 MiB of planes: 36 two-channel outputs at 1280x720.
constexpr std::uint64_t stream_plane_bytes_per_chunk_event = 32;

}  // namespace

void stream_engine::begin(const job_operation& job, buffers arguments) {
  const std::span times = arguments[job_operation::times].as<const std::int64_t>();
  host_times_ = {times.data(), times.size()};
  placements_ = arguments[job_operation::placements].as<placement>();
  stream_.begin(job, host_times_, placements_.data(), true);
  queue_.begin(job.cells.sensor, job.cells.rules, job.length > 0);
  num_rounds_ = num_rounds_seen_ = end_output_seen_ = num_complete_ = 0;
  num_opened_ = num_closed_ = num_swept_closed_ = num_finished_ = num_cleared_ = 0;
  swept_to_ = INT64_MIN;
  halo_events_ = 0;
  is_indexed_ = false;
  device_.release_if_spilled(index_memory_);
  device_.release_if_spilled(resident_constants_);
  if (resident_constants_.size_bytes() == 0) constants_.clear();
  unfinished_ = {};

  pass_ = {};
  pass_.job = stream_.job();
  pass_.is_stream = true;
  pass_.is_sweep = !stream_.needs_segments();
  pass_.has_grid = job.has_windows || !stream_.needs_segments();
  device_sample& only = pass_.samples.only;
  only.start_us = job.outer().start_us;
  only.end_us = job.outer().end_us;
  only.remap = job.cells.remap;
  only.off_is_negative = job.cells.off_is_negative;
  if (job.length > 0) upload_constants(arguments);

  output_ = arguments[job_operation::output];
  set_outputs(output_, job.is_one_tensor() || (stream_.needs_segments() && !job.has_windows));
  if (stream_.needs_segments()) {
    stream_.use(*this, static_cast<segment_maker&>(*this));
    arrange_for_segments();
  } else {
    stream_.use(*this, static_cast<slice_sweeper&>(*this));
    arrange_for_sweeps();
  }
  pass_.findings = &status_->findings;
  pass_.faults = &status_->fault;
  device_.work().zero(status_, sizeof *status_);
  const std::uint64_t pinned_bytes = max_rounds * sizeof(status) + job.length * sizeof(placement);
  if (pinned_bytes > pinned_.size_bytes()) {
    pinned_ = device_.allocate(pinned_bytes, memory_kind::pinned);
    ++device_.costs().allocations;
  }
  downloader_.start();
  const std::uint64_t index_bytes = job.is_hats() ? group_index::event_bytes : 0;
  feed_.begin(job.length > 0 ? device_queue::event_bytes(job.cells.rules) + index_bytes : 0);
}

void stream_engine::set_outputs(const buffer& output, bool is_whole_tensor) {
  const std::uint64_t length = pass_.job.length;
  is_whole_tensor_ = is_whole_tensor;
  downloader_.set_outputs(output,
                          output.size_bytes / (is_whole_tensor || length == 0 ? 1 : length));
}

void stream_engine::upload_constants(buffers all) {
  const std::array arguments{all[job_operation::times], all[job_operation::map],
                             all[job_operation::first_table]};
  std::array<std::uint64_t, 4> offsets{};
  for (std::size_t i = 0; i < 3; ++i) offsets.at(i + 1) = offsets.at(i) + arguments[i].size_bytes;
  bool is_new = constants_.size() != offsets.back();
  constants_.resize(offsets.back());
  for (std::size_t i = 0; i < 3; ++i) {
    const std::span given = arguments[i].as<const std::byte>();
    const std::span kept = std::span(constants_).subspan(offsets.at(i), given.size());
    if (std::ranges::equal(given, kept)) continue;
    std::ranges::copy(given, kept.begin());
    is_new = true;
  }
  if (is_new) {
    // If this fails, the next stream must not take them to be in place.
    std::vector<std::byte> sent = std::exchange(constants_, {});
    device_.arrange_in(resident_constants_,
                       [&](arrangement& memory) { memory.take<std::byte>(sent.size()); });
    device_.upload(resident_constants_.data(), sent.data(), sent.size());
    device_.wait_for_work();
    constants_ = std::move(sent);
  }
  const auto on_device = [&](std::size_t i) -> const void* {
    if (arguments[i].size_bytes == 0) return nullptr;
    return static_cast<const std::byte*>(resident_constants_.data()) + offsets.at(i);
  };
  pass_.times = {static_cast<const std::int64_t*>(on_device(0)), host_times_.size};
  pass_.map = static_cast<const float*>(on_device(1));
  pass_.samples.only.table = static_cast<const std::int32_t*>(on_device(2));
}

void stream_engine::arrange_common(arrangement& memory, std::uint64_t outputs_at_once) {
  const job_operation& job = pass_.job;
  feed_.arrange(memory);
  status_ = memory.take<status>(1);
  pass_.placements = memory.take<placement>(job.length);
  if (is_whole_tensor_) {
    downloader_.arrange(memory, 1, 1);
  } else {
    downloader_.arrange(memory, outputs_at_once, job.length);
  }
}

std::uint64_t stream_engine::plane_bytes() const {
  const job_operation& job = pass_.job;
  return job.is_hats() ? hats_plane_bytes(job) : job.cells.values() * sizeof(std::uint64_t);
}

void stream_engine::arrange_planes(arrangement& memory, std::uint64_t num_open) {
  const job_operation& job = pass_.job;
  arrange_common(memory, num_open);
  spare_planes_ = job.cells.accumulator == accumulator::count || is_whole_tensor_ ? 0 : 1;
  pass_.ring_size = num_open + spare_planes_;
  pass_.planned = memory.take<planned_slice>(num_open);
  pass_.planes = memory.take<std::byte>(num_open == 0 ? 0 : pass_.ring_size * plane_bytes());
  pass_.plain_planes =
      memory.take<std::uint64_t>(num_open == 0 ? 0 : pass_.ring_size * pass_.plain_cells());
  if (job.finish.finisher == finisher::normalize) {
    pass_.tile_moments = memory.take<moments>(divide_up(job.segment_values(), moments::tile_size));
  }
}

void stream_engine::arrange_for_sweeps() {
  job_operation& job = pass_.job;
  if (is_whole_tensor_ && !job.is_hats() && job.length > 0) {
    arrangement all_planes;
    arrange_planes(all_planes, job.length);
    // If they do not fit, they take turns, as those of separate outputs do.
    if (!device_.scratch().could_hold_with_chunks(all_planes)) {
      if (job.has_finisher()) {
        job.finish = {};
        unfinished_ = allocate_host(job.sample_values() * size_of(job.cells.output_type));
      }
      const bool is_finished = unfinished_.size_bytes() == 0;
      set_outputs(is_finished ? output_ : to_write(unfinished_.data(), unfinished_.size_bytes()),
                  false);
    }
  }
  std::uint64_t least = job.length;
  std::uint64_t most = job.length;
  if (job.length > 0 && !is_whole_tensor_) {
    const event_summary events =
        job.stream.knows_whole ? job.stream.whole : event_summary::endless_from(0);
    const slice_grid grid = plan_slices(job.bins, events, host_times_);
    least = std::min(max_open_slices(grid, job.cells.accumulator), most);
    most = std::clamp(device_.chunk_events() * stream_plane_bytes_per_chunk_event / plane_bytes(),
                      least, most);
  }
  device_.scratch().fit(
      workspace::lifetime::per_operation,
      {"the list of windows, and the planes of those that are open", least, most, true},
      [this](arrangement& memory, std::uint64_t num_open) { arrange_planes(memory, num_open); });
}

void stream_engine::arrange_for_segments() {
  const job_operation& job = pass_.job;
  // The events are still to come, so only the limit says how many a segment may have.
  const std::uint64_t most_events =
      job.stream.knows_whole && !job.outer().has_end()
          ? std::min(job.stream.whole.count, job.stream.max_waiting_events)
          : job.stream.max_waiting_events;
  const std::uint64_t all = job.segments_each();
  kernels_ = {device_, job, {most_events, most_events, job.stream.has_fractions, true}, 1};
  const std::uint64_t most = std::clamp<std::uint64_t>(
      device_.chunk_events() * stream_plane_bytes_per_chunk_event / kernels_.segment_bytes(), 1,
      all);
  segments_at_once_ = device_.scratch().fit(workspace::lifetime::per_operation,
                                            {"the planes of a window", 1, most, true},
                                            [&](arrangement& memory, std::uint64_t num_segments) {
                                              arrange_common(memory, num_segments);
                                              kernels_.arrange(memory, num_segments, pass_);
                                            });
}

void stream_engine::push(const input& in) {
  feed_.attach(in);
  stream_.push();
}

void stream_engine::pull(const pull_request& request, stream_progress& progress) {
  stream_.pull(request, progress);
  // After a fault nobody asks for the outputs that are on their way, and their memory may go.
  if (progress.fault && num_rounds_seen_ < num_rounds_) {
    device_.wait_for_outputs(downloader_.needs_download());
  }
}

bool stream_engine::take_chunk() {
  if (swept_to_ != INT64_MIN && pass_.job.is_hats() && num_closed_ == 0) {
    const std::int64_t reach_us = pass_.job.hats.oldest_us();
    queue_.discard_before(queue_.count_before(std::max(swept_to_, -max_time_us) - reach_us));
    if (is_indexed_) halo_events_ = queue_.size();
  } else if (swept_to_ != INT64_MIN && pass_.job.bins.axis() == slice_axis::time) {
    // Late events may come before this time, and the next sweep must add them.
    queue_.discard_before(queue_.count_before(std::exchange(swept_to_, INT64_MIN)));
  } else if (swept_to_ > 0) {
    // One more stays, since it may turn out to be the last of its output.
    queue_.discard_before(swept_to_ - 1);
  }
  const std::optional<event_reader> chunk = seen().fault ? std::nullopt : feed_.next();
  if (!chunk) {
    feed_.stop();
    return false;
  }
  queue_.append(*chunk, feed_.chunk_events());
  is_indexed_ = false;
  pass_.has_splats = pass_.is_sweep && chunk->has_fractions();
  return true;
}

void stream_engine::point_at_queue() {
  if (pass_.first_rank != queue_.first_rank()) is_indexed_ = false;
  pass_.samples.only.events = queue_.events();
  pass_.samples.num_tiles = pass_.samples.only.tiles();
  pass_.first_rank = queue_.first_rank();
  pass_.grid = stream_.grid();
  pass_.grid.list = pass_.times.values;
}

void stream_engine::open(const slice& next) {
  const auto is_full = [&] {
    return num_opened_ - num_finished_ + spare_planes_ >= pass_.ring_size;
  };
  if (is_full()) sweep_to(next.begin);
  if (is_full()) seen().fault = {fault_kind::coarse_edges, 0, next.begin};
  if (seen().fault.kind != fault_kind::coarse_edges) ++num_opened_;
}

void stream_engine::sweep_to(std::int64_t edge) {
  const job_operation& job = pass_.job;
  if (job.length == 0 || seen().fault.kind == fault_kind::coarse_edges) return;
  // Each sweep of HATS indexes its halo again, so it waits for as many new events.
  if (num_closed_ == 0 && queue_.size() < 2 * halo_events_) return;
  const interval keys{swept_to_, std::max(swept_to_, edge)};
  swept_to_ = keys.end;
  const std::uint64_t end_open = std::min(num_opened_, stream_.grid().size);
  const bool has_events = queue_.size() > 0 && keys.begin < keys.end;
  const std::uint64_t end_finished = is_whole_tensor_ && num_closed_ < job.length ? 0 : num_closed_;
  const bool has_new_slices = pass_.first_opened < num_opened_ || num_swept_closed_ < num_closed_;
  if (end_open <= num_finished_ || !(has_events || has_new_slices)) return;

  const trace_range range("sweep");
  const bool adds_to_next = job.cells.accumulator == accumulator::weighted;
  const std::uint64_t end_plane = std::min(end_open + int{adds_to_next}, stream_.grid().size);
  while (num_cleared_ < end_plane) {
    const std::uint64_t slot = num_cleared_ % pass_.ring_size;
    const std::uint64_t count = std::min(end_plane - num_cleared_, pass_.ring_size - slot);
    device_.work().zero(pass_.planes + slot * plane_bytes(), count * plane_bytes());
    device_.work().zero(pass_.plain_planes + slot * pass_.plain_cells(),
                        count * pass_.plain_cells() * sizeof(std::uint64_t));
    num_cleared_ += count;
  }

  // The slices of one tensor stay planned until all are finished together.
  point_at_queue();
  segment_pass pass = pass_;
  pass.first_slice = std::exchange(num_swept_closed_, num_closed_);
  pass.num_slices = less_or_zero(end_open, pass.first_slice);
  pass.planned += pass.first_slice - num_finished_;
  pass.keys = keys;
  if (pass.num_slices > 0) plan_sweep(pass);
  if (pass.num_slices > 0 && has_events) add_events(pass);
  pass_.first_opened = num_opened_;

  pass.planned = pass_.planned;
  while (num_finished_ < end_finished) {
    const std::uint64_t first = num_finished_;
    pass.first_slice = first;
    pass.num_slices = batch_from(first, end_finished);
    open_output(first, pass.num_slices, pass);
    job.is_hats() ? finish_patches(device_, pass) : finish_planes(device_, pass, pass.num_slices);
    pass.planned += pass.num_slices;
    num_finished_ += pass.num_slices;
    end_round(first, num_finished_);
  }
}

void stream_engine::plan_sweep(segment_pass pass) {
  // A stream that skips has already left out what a slice shares with the one before, and its grid
  // has only that slice. Counts are planned as they are given.
  if (pass.job.stream.skips()) pass.job.cells.accumulator = accumulator::count;
  plan_segments(device_, pass);
}

void stream_engine::add_events(const segment_pass& pass) {
  const auto blocks_of = [&](std::uint64_t block_events) {
    return blocks_for_each_slice(pass.num_slices, queue_.size(), queue_.size(), block_events);
  };
  if (pass.job.is_hats()) {
    index_queue();
    pair_events(device_, pass, index_, blocks_of(block_threads));
  } else if (pass.has_splats) {
    splat_events(device_, pass, blocks_of(block_threads));
  } else {
    scatter_events(device_, pass, blocks_of(tile_events));
  }
}

void stream_engine::index_queue() {
  if (std::exchange(is_indexed_, true)) return;
  device_.arrange_in(index_memory_, [&](arrangement& memory) {
    const std::uint64_t room = std::min<std::uint64_t>(std::bit_ceil(queue_.size()), INT32_MAX);
    index_ = group_index::in(memory, room, queue_.size());
  });
  index_groups(device_, pass_, index_, queue_.size());
}

void stream_engine::make(std::uint64_t first, std::uint64_t end) {
  const job_operation& job = pass_.job;
  point_at_queue();
  if (job.is_hats() && queue_.size() > INT32_MAX) {
    seen().fault = {fault_kind::too_many_events, 0, static_cast<std::int64_t>(queue_.size())};
    return;
  }
  if (job.is_hats()) index_queue();
  const bool has_fractions = pass_.samples.only.events.has_fractions();
  const std::uint64_t usual_events = queue_.size() / (job.has_windows ? end - first : 1);
  for (std::uint64_t count = 0; first < end; first += count) {
    count = batch_from(first, job.has_windows ? std::min(end, first + segments_at_once_) : end);
    pass_.first_segment = first;
    pass_.num_segments = job.has_windows ? count : 1;
    open_output(first, count, pass_);
    kernels_.run(device_, pass_, {queue_.size(), usual_events, has_fractions, !has_fractions},
                 index_);
    end_round(first, first + count);
  }
}

std::uint64_t stream_engine::batch_from(std::uint64_t first, std::uint64_t end) const {
  const job_operation& job = pass_.job;
  if (is_whole_tensor_) return end - first;
  return std::min({end - first, job.length - first % job.length, downloader_.batch()});
}

void stream_engine::open_output(std::uint64_t first, std::uint64_t count, segment_pass& pass) {
  const job_operation& job = pass.job;
  const std::uint64_t slot = first % job.length;
  pass.output = is_whole_tensor_ ? downloader_.open(0, 1) : downloader_.open(slot, count);
  pass.output_offset = slot * (job.sample_values() / job.length);
}

/// Queues the downloads of outputs [first, end), and of what the host needs to know of them.
void stream_engine::end_round(std::uint64_t first, std::uint64_t end) {
  const std::uint64_t slot = first % placements_.size();
  const std::uint64_t count = end - first;
  // If too many rounds are in flight, this one is merged into the newest.
  if (num_rounds_ - num_rounds_seen_ < max_rounds) ++num_rounds_;
  device_.download(&host_status(num_rounds_ - 1), status_, sizeof *status_);
  device_.download(host_placements() + slot, pass_.placements + slot, count * sizeof(placement));
  round& newest = rounds_.at((num_rounds_ - 1) % max_rounds);
  downloader_.send().mark(newest.done);
  newest.end_output = end;
  newest.num_downloads = device_.num_downloads();
}

void stream_engine::complete(std::uint64_t count) {
  const trace_range range("hand over");
  const auto round_at = [&](std::uint64_t number) -> round& {
    return rounds_.at(number % max_rounds);
  };
  if (count > end_output_seen_ && num_rounds_seen_ < num_rounds_) {
    while (num_rounds_seen_ + 1 < num_rounds_ && round_at(num_rounds_seen_).end_output < count) {
      ++num_rounds_seen_;
    }
    const round& needed = round_at(num_rounds_seen_++);
    device_.wait_for(needed.done);
    device_.finish_downloads(needed.num_downloads);
    end_output_seen_ = needed.end_output;
    const status& found = host_status(num_rounds_seen_ - 1);
    seen().tally.saturated = found.findings.tally[tallied::saturated];
    if (found.fault) seen().fault = found.fault;
  }
  for (; num_complete_ < count; ++num_complete_) {
    const std::uint64_t slot = num_complete_ % placements_.size();
    placements_[slot] = host_placements()[slot];
  }
  if (count > 0 && unfinished_.size_bytes() > 0) finish_on_host();
}

// Most such tensors are on their way to the host in any case. Finishing them on the device would
// take them over the bus twice more.
void stream_engine::finish_on_host() {
  const storage slices = std::exchange(unfinished_, {});
  const bool is_for_the_host = !is_resident(output_.memory) || device_.pages().is_paged(output_);
  storage tensor = is_for_the_host ? storage() : allocate_host(output_.size_bytes);
  host_finish(device_.costs(), device_.threads())
      .finish(stream_.job(), slices.data(), is_for_the_host ? output_.data : tensor.data());
  if (is_for_the_host) return;
  device_.upload(output_.data, tensor.data(), output_.size_bytes);
  device_.wait_for_work();
}

}  // namespace densefold::detail::cuda

#include "cuda/accumulate/ticket.hpp"

#include <algorithm>
#include <cstring>

#include "cuda/runtime/driver.hpp"
#include "cuda/runtime/memory.hpp"

namespace densefold::detail::cuda {
namespace {

storage allocate_plainly(std::uint64_t size_bytes, memory_kind memory, int device) {
  std::optional<storage> made = try_allocate(size_bytes, memory, device);
  if (!made) throw_out_of_memory(size_bytes, memory);
  return std::move(*made);
}

}  // namespace

ticket::~ticket() {
  if (!is_forked()) closing_.emplace(device_);
}

std::byte* ticket::reserve(gpu& device, std::uint64_t size_bytes) {
  if (size_bytes > pinned_.size_bytes()) {
    // With room to spare, since batches vary in size.
    const std::uint64_t room_bytes = is_captured() ? size_bytes : size_bytes + size_bytes / 4;
    pinned_ = {};
    pinned_ = is_captured() ? allocate_plainly(room_bytes, memory_kind::pinned, device_)
                            : device.allocate(room_bytes, memory_kind::pinned);
    ++device.costs().allocations;
  }
  return static_cast<std::byte*>(pinned_.data());
}

std::byte* ticket::capture(std::uint64_t scratch_bytes) {
  graph_ = {allocate_plainly(scratch_bytes, memory_kind::device, device_), stream()};
  return static_cast<std::byte*>(graph_->scratch.data());
}

void ticket::keep_faults(const job_status& on_device) {
  if (!graph_) return;
  graph_->on_device = on_device;
  graph_->outside.zero(on_device.faults(), on_device.fault_bytes());
  graph_->outside.wait();
}

void ticket::close(gpu& device, const job_status& on_host, std::span<const sample> samples) {
  status_ = on_host;
  counts_.resize(samples.size());
  std::ranges::transform(samples, counts_.begin(),
                         [](const sample& each) { return each.events.count; });
  if (!graph_) return device.work().mark(done_);
  // Until the graph is launched, the status reports no events.
  std::memset(status_.start, 0, status_.size_bytes());
}

bool ticket::is_done() const {
  if (is_forked()) return true;
  const device_scope scope(device_);
  return !graph_ && done_.is_reached();
}

const job_status& ticket::wait(call_costs& costs) {
  require_not_forked();
  const device_scope scope(device_);
  scope.require_entered();
  if (graph_) done_.mark_whole_device();
  ++costs.waits;
  done_.wait();
  return status_;
}

void ticket::collect(buffers arguments, call_costs& costs) {
  wait(costs);
  const std::span reports = arguments[job_operation::reports].as<sample_report>();
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const sample_findings& found = status_.findings()[i];
    // A graph that has not run yet has found no time.
    const std::uint64_t count = graph_ && found.num_summarised == 0 ? 0 : counts_[i];
    reports[i] = {status_.faults()[i], found.to_tally(), found.summary(count), found.length};
  }
  std::copy_n(status_.placements(), status_.num_samples * status_.length,
              arguments[job_operation::placements].as<placement>().begin());
  if (!graph_ || std::ranges::none_of(reports, [](const auto& each) { return bool{each.fault}; })) {
    return;
  }
  const device_scope scope(device_);
  std::memset(status_.start, 0, status_.size_bytes());
  keep_faults(graph_->on_device);
}

}  // namespace densefold::detail::cuda

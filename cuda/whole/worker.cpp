#include "cuda/whole/worker.hpp"

#include <algorithm>

#include "cuda/events/kernels.hpp"
#include "cuda/runtime/residence.hpp"
#include "cuda/whole/kernels.hpp"

namespace densefold::detail::cuda {
namespace {

/// An operation's buffers on the device, beside its scratch.
class resident_call {
 public:
  template <class Arrange>
  resident_call(gpu& device, std::string_view purpose, buffers given, const input& pushed,
                const Arrange& arrange_scratch, bool fills_outputs = false)
      : device_(device), arguments_(device, given), parts_(device, pushed.parts) {
    device.scratch().fit(workspace::term::lasting, {purpose},
                         [&](arrangement& memory, std::uint64_t) {
                           arguments_.arrange(memory);
                           parts_.arrange(memory);
                           arrange_scratch(memory);
                         });
    arguments = arguments_.move_in(fills_outputs);
    in = {parts_.move_in(), pushed.encoding, pushed.events};
  }

  void deliver(std::size_t index, std::uint64_t size_bytes) const {
    arguments_.deliver(index, size_bytes);
  }

  void finish() const {
    arguments_.deliver();
    device_.wait_for_work();
  }

  buffers arguments;
  input in;

 private:
  gpu& device_;
  residence arguments_;
  residence parts_;
};

epoch_table arrange_epochs(arrangement& memory, const input& in, std::int64_t reach_us) {
  const std::uint64_t size = epoch_table::size_for(in.events.count);
  return {memory.take<epoch_slot>(size), size, std::max<std::int64_t>(reach_us, 1)};
}

void empty_epochs(gpu& device, const epoch_table& table) {
  device.work().fill(table.slots, table.size * sizeof *table.slots, UINT8_MAX);
}

}  // namespace

void whole_worker::run(const splat_operation& op, buffers arguments, const input& in, outcome&) {
  const std::uint64_t size = op.bins * op.pixels();
  std::uint64_t* sums = nullptr;
  const resident_call call(device_, "all the events of a rectified grid, and its sums", arguments,
                           in,
                           [&](arrangement& memory) { sums = memory.take<std::uint64_t>(size); });
  splatter splat = splatter_of(op, call.arguments);
  splat.events = reader_of(call.in);
  device_.work().zero(sums, size * sizeof *sums);
  splat_events(device_, splat, sums);
  finish_sums(device_, sums, size, splat_unit, op.output_type,
              call.arguments[splat_operation::output].data);
  call.finish();
}

void whole_worker::run(const patch_operation& op, buffers arguments, const input& in, outcome&) {
  const std::uint64_t size = op.groups() * op.patch_values();
  patch_job job;
  const resident_call call(device_, "all the events of HATS, and an index of them", arguments, in,
                           [&](arrangement& memory) {
                             job.epochs = arrange_epochs(memory, in, op.max_age_us);
                             job.links = memory.take<std::int32_t>(in.events.count);
                             job.sums = memory.take<patch_sum>(size);
                             job.group_sizes = memory.take<std::uint32_t>(op.groups());
                           });
  job.op = op;
  job.unit = op.unit();
  job.mover = mover_of(op, call.arguments);
  job.events = reader_of(call.in);
  empty_epochs(device_, job.epochs);
  device_.work().zero(job.sums, size * sizeof *job.sums);
  device_.work().zero(job.group_sizes, op.groups() * sizeof *job.group_sizes);
  pair_events(device_, job, call.arguments[patch_operation::output].data);
  call.finish();
}

void whole_worker::run(const filter_operation& op, buffers arguments, const input& in,
                       outcome& result) {
  const std::uint64_t size = in.events.count - op.first;
  if (size == 0) return;
  const bool filters_noise = op.noise_filter != noise_filter::none;
  filter_job job;
  const resident_call call(
      device_, "all the events that are filtered at once", arguments, in,
      [&](arrangement& memory) {
        if (filters_noise) job.epochs = arrange_epochs(memory, in, op.reach_us);
        job.places = memory.take<std::int16_t>(size);
        job.block_starts = memory.take<std::uint64_t>(divide_up(size, block_threads));
        job.totals = memory.take<filter_totals>(1);
      },
      has_gaps_in_output(op));
  job.op = op;
  job.mover = mover_of(op, call.arguments);
  job.events = reader_of(call.in);
  job.out = event_writer::of(op.output, call.arguments.subspan(filter_operation::first_part));
  if (filters_noise) empty_epochs(device_, job.epochs);
  device_.work().zero(job.totals, sizeof *job.totals);
  filter_events(device_, job);

  filter_totals totals{};
  device_.download(&totals, job.totals, sizeof totals);
  device_.wait_for_work();
  result.num_kept = totals.kept;
  result.tally.outside_sensor = totals.outside_sensor;
  for (std::size_t i = filter_operation::first_part; i < arguments.size(); ++i) {
    const std::uint64_t stride = op.output.stride_of(i - filter_operation::first_part);
    call.deliver(i, std::min(totals.kept * stride, arguments[i].size_bytes));
  }
  device_.wait_for_work();
}

void whole_worker::run(const finish_operation& op, buffers arguments, const input& in, outcome&) {
  const bool normalizes = op.finisher == finisher::normalize;
  const std::uint64_t num_tiles = normalizes ? divide_up(op.plane_size, moments::tile_size) : 0;
  moments* tiles = nullptr;
  const resident_call call(device_, "a whole tensor", arguments, in,
                           [&](arrangement& memory) { tiles = memory.take<moments>(num_tiles); });
  const void* values = call.in.parts[0].data;
  void* output = call.arguments[finish_operation::output].data;
  if (normalizes) {
    find_moments(device_, op, values, tiles);
    auto* found = tile_scratch_.reserve<moments>(num_tiles, device_.costs());
    device_.download(found, tiles, num_tiles * sizeof *tiles);
    device_.wait_for_work();
    normalize_values(device_, op, normaliser::from(found, num_tiles, op.is_sample), values, output);
  } else {
    finish_values(device_, op, values, output);
  }
  call.finish();
}

}  // namespace densefold::detail::cuda

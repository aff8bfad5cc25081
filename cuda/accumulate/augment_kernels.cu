// The kernels of a job whose samples are augmented. dispatch/operations/augment.hpp has the
// arithmetic.

#include "cuda/accumulate/tile.cuh"

namespace densefold::detail::cuda {
namespace {

__device__ const deviate_table deviates_on_device = tabulate_deviates();

/// Adds single events to the planes of one slice. Every thread takes the same branches.
class slice_adder {
 public:
  __device__ slice_adder(const segment_pass& pass, const planned_slice& own, std::uint64_t segment,
                         std::uint64_t k, const device_sample& from)
      : pass_(pass),
        own_(own),
        from_(from),
        mover_{pass.job.cells.sensor,
               pass.job.has_map ? remap{.flips_polarity = from.remap.flips_polarity} : from.remap,
               from.table},
        first_(first_cell_of(segment, k)),
        first_of_next_(first_cell_of(segment, k + 1)) {}

  __device__ __forceinline__ void add(const plain_event& event) const {
    using enum accumulator;
    const accumulate_rule& rule = pass_.job.cells;
    const std::uint32_t pixel = mover_.index_of(event.x, event.y);
    if (pixel == no_cell) return;
    const bool on = mover_.is_on(event.p);
    const std::uint64_t pixels =
        pass_.job.has_map ? pass_.plain_cells() / rule.channels : rule.pixels();
    const std::uint64_t cell = (on && rule.channels == 2 ? pixels : 0) + pixel;
    switch (rule.accumulator) {
      case count: return add_to(first_ + cell, 1);
      case net: return add_to(first_ + cell, value_of<net>(own_, true, event.t, on, false));
      case weighted:
        add_to(first_ + cell, value_of<weighted>(own_, from_.off_is_negative, event.t, on, false));
        if (!own_.has_next) return;
        return add_to(first_of_next_ + cell,
                      value_of<weighted>(own_, from_.off_is_negative, event.t, on, true));
      default:
        add_to_ranking(wide_cells() + first_ + cell, rule.depth, rule.cells(),
                       latest_cell(event.t));
    }
  }

 private:
  __device__ std::uint64_t first_cell_of(std::uint64_t segment, std::uint64_t k) const {
    return pass_.job.has_map ? pass_.plane_number(segment, k) * pass_.plain_cells()
                             : pass_.plane_of(segment, k);
  }
  __device__ std::uint64_t* wide_cells() const {
    return pass_.job.has_map ? pass_.plain_planes : reinterpret_cast<std::uint64_t*>(pass_.planes);
  }
  __device__ __forceinline__ void add_to(std::uint64_t cell, std::uint64_t value) const {
    if (pass_.has_narrow_cells) {
      atomicAdd(reinterpret_cast<std::uint32_t*>(pass_.planes) + cell,
                static_cast<std::uint32_t>(value));
    } else {
      atomicAdd(as_atomic(wide_cells() + cell), value);
    }
  }

  const segment_pass& pass_;
  const planned_slice& own_;
  const device_sample& from_;
  pixel_mover mover_;
  std::uint64_t first_;
  std::uint64_t first_of_next_;
};

__global__ void __launch_bounds__(block_threads, 2)
    scatter_perturbed_kernel(const __grid_constant__ segment_pass pass, unsigned blocks_each) {
  const unsigned number = blockIdx.x / blocks_each;
  const unsigned block = blockIdx.x % blocks_each;
  const planned_slice& own = pass.planned[number];
  if (!own.exists) return;
  const std::uint64_t segment = number / pass.num_slices;
  const segment_place at = pass.place_of(segment);
  const device_sample& from = pass.samples[at.sample];
  const perturber changes(pass.augments[at.sample].perturbation, from.with_span(pass.job.outer()),
                          pass.findings[at.sample].summary(from.events.count),
                          {pass.job.cells.sensor, from.remap, from.table},
                          deviates_on_device.values);
  const perturbed_slice in{
      {own.edges.begin, own.edges.end}, own.covered, pass.job.bins.axis() == slice_axis::time};
  const slice_adder cells(pass, own, segment, pass.first_slice + number % pass.num_slices, from);

  const auto add_perturbed = [&](std::uint64_t i, std::int64_t time_us) {
    plain_event event{time_us, from.events.x[i], from.events.y[i], from.events.p[i]};
    if (changes.move_time(changes.time_step(i), in, event.t) &&
        changes.move_pixel(i, event.x, event.y)) {
      cells.add(event);
    }
  };
  for_each_event(own, sample_times(pass, at.sample), block, blocks_each, add_perturbed);
  for (std::uint64_t j = std::uint64_t{block} * block_threads + threadIdx.x;
       j < changes.rule().noise_events; j += std::uint64_t{blocks_each} * block_threads) {
    const plain_event event = changes.noise_event(at.window, in.covered, j);
    if (contains(in.own, event.t)) cells.add(event);
  }
}

/// A thread takes one pixel through this many planes, which spreads the cost of finding its source.
constexpr unsigned planes_per_thread = 16;

template <class Value>
__global__ void __launch_bounds__(block_threads, 2)
    resample_kernel(const __grid_constant__ segment_pass pass, void* output) {
  const job_operation& job = pass.job;
  const std::uint64_t pixels = job.cells.pixels();
  const std::uint64_t planes = job.sample_values() / pixels;
  const std::uint64_t runs = divide_up(planes, planes_per_thread);
  const auto pixel = static_cast<std::int32_t>(thread_index() % pixels);
  const std::uint64_t first = thread_index() / pixels % runs * planes_per_thread;
  const std::uint64_t index = thread_index() / pixels / runs;
  if (index >= pass.samples.size) return;

  const events::sensor_size size = job.cells.picture();
  const events::pixel from =
      pass.augments[index].resampling.source_of(size, pixel % size.width, pixel / size.width);
  for (std::uint64_t k = first; k < portable::min(first + planes_per_thread, planes); ++k) {
    const std::uint64_t plane = job.place_of(index, pass.samples.size, k * pixels);
    static_cast<Value*>(output)[plane + pixel] =
        from.x < 0 ? 0
                   : static_cast<const Value*>(pass.output)[plane + from.y * size.width + from.x];
  }
}

}  // namespace

void scatter_perturbed(gpu& device, const segment_pass& pass, std::uint64_t blocks_each) {
  launch(device, scatter_perturbed_kernel, pass.num_segments * pass.num_slices * blocks_each, pass,
         static_cast<unsigned>(blocks_each));
}

void resample_tensors(gpu& device, const segment_pass& pass, void* output) {
  const std::uint64_t pixels = pass.job.cells.pixels();
  const std::uint64_t runs = divide_up(pass.job.sample_values() / pixels, planes_per_thread);
  const std::uint64_t value_bytes = size_of(pass.job.output_type());
  const auto kernel = value_bytes == 1   ? resample_kernel<std::uint8_t>
                      : value_bytes == 2 ? resample_kernel<std::uint16_t>
                      : value_bytes == 4 ? resample_kernel<std::uint32_t>
                                         : resample_kernel<std::uint64_t>;
  launch(device, kernel, divide_up(pass.samples.size * runs * pixels, block_threads), pass, output);
}

}  // namespace densefold::detail::cuda

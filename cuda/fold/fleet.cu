// A block takes one prompt and 32 workers. A lane is a worker, so a warp reads one word of a mask
// at a time. Each warp searches its own segment of the lengths, and the first warp joins their
// results.

#include "cuda/fold/fleet.hpp"

#include "cuda/fold/kernels.hpp"
#include "cuda/runtime/kernel.cuh"
#include "cuda/runtime/staging.hpp"
#include "cuda/runtime/trace.hpp"

namespace densefold::detail::cuda {
namespace {

constexpr unsigned fleet_segments = block_threads / warp_lanes;

/// The input of a `fleet_operation`, on the device.
struct fleet_prompts {
  fleet_operation op;
  const group_rule* rules;
  const fleet_request* requests;
  const holders* blocks;
  const std::uint64_t* masks;
};

/// What one worker's misses say of the lengths (first, last].
__device__ segment_summary search_worker(const fleet_prompts& in, const fleet_request& prompt,
                                         std::uint64_t worker, std::uint64_t first,
                                         std::uint64_t last) {
  segment_summary found{0, 0};
  for (std::uint64_t length = first + 1; length <= last; ++length) {
    const holders* blocks = in.blocks + prompt.first_block;
    for (std::uint64_t group = 0; group < in.op.num_groups; ++group) {
      const group_rule rule = in.rules[group];
      const auto lacks = [&](std::uint64_t block) {
        return !blocks[block].has(worker, in.masks, in.op.mask_words());
      };
      const std::uint64_t end = length * rule.blocks_per_chunk;
      std::uint64_t reach = rule.look_ahead != 0 && lacks(end) ? length : 0;
      for (std::uint64_t block = end - rule.blocks_per_chunk; block < end; ++block) {
        if (!lacks(block)) continue;
        reach = maximum{}(reach, rule.last_ruled_out(block) / rule.blocks_per_chunk);
      }
      found.ruled_out_through = maximum{}(found.ruled_out_through, reach);
      blocks += deciding_blocks(rule, prompt.num_chunks);
    }
    if (length > found.ruled_out_through) found.longest = length;
    if (found.ruled_out_through >= prompt.num_chunks) break;
  }
  return found;
}

__global__ void __launch_bounds__(block_threads)
    fleet_kernel(const __grid_constant__ fleet_prompts in, std::uint64_t* hits) {
  __shared__ segment_summary summaries[fleet_segments][warp_lanes];
  const std::uint64_t blocks_per_prompt = divide_up(in.op.num_workers, warp_lanes);
  const std::uint64_t prompt_index = blockIdx.x / blocks_per_prompt;
  const std::uint64_t worker = blockIdx.x % blocks_per_prompt * warp_lanes + lane_index();
  const fleet_request prompt = in.requests[prompt_index];
  const unsigned warp = threadIdx.x / warp_lanes;
  const std::uint64_t lengths_each = divide_up(prompt.num_chunks, fleet_segments);
  // A lane past the last worker reads a mask's spare bits, and writes no hit.
  summaries[warp][lane_index()] =
      search_worker(in, prompt, worker, warp * lengths_each,
                    minimum{}((warp + 1) * lengths_each, prompt.num_chunks));
  __syncthreads();
  if (warp != 0 || worker >= in.op.num_workers) return;

  std::uint64_t hit = 0;
  std::uint64_t ruled_out_through = 0;
  for (const auto& of_segment : summaries) {
    const segment_summary own = of_segment[lane_index()];
    if (own.longest > ruled_out_through) hit = own.longest;
    ruled_out_through = maximum{}(ruled_out_through, own.ruled_out_through);
  }
  hits[prompt_index * in.op.num_workers + worker] = hit * in.op.chunk_tokens;
}

}  // namespace

void fleet_engine::run(const fleet_operation& op, buffers arguments, const input& in, outcome&) {
  const trace_range range("fleet");
  const auto requests = arguments[fleet_operation::requests].as<const fleet_request>();
  if (requests.empty()) return;
  const auto stage = [&](fleet_operation::argument which) {
    return staged_array<std::uint64_t>(device_, arguments.subspan(which, 1));
  };
  auto rules = stage(fleet_operation::rules);
  auto listed = stage(fleet_operation::requests);
  auto blocks = stage(fleet_operation::blocks);
  auto hits = stage(fleet_operation::hits);
  staged_array<std::uint64_t> masks(device_, in.parts);
  device_.scratch().fit(workspace::lifetime::per_operation,
                        {.purpose = "a fold", .may_spill = true},
                        [&](arrangement& memory, std::uint64_t) {
                          for (auto* each : {&rules, &listed, &blocks, &masks, &hits}) {
                            each->arrange(memory);
                          }
                        });
  const fleet_prompts prompts{op, reinterpret_cast<const group_rule*>(rules.read()),
                              reinterpret_cast<const fleet_request*>(listed.read()),
                              reinterpret_cast<const holders*>(blocks.read()), masks.read()};
  launch(device_, fleet_kernel, requests.size() * divide_up(op.num_workers, warp_lanes), prompts,
         hits.prepare());
  hits.store();
  device_.end_piece();
}

}  // namespace densefold::detail::cuda

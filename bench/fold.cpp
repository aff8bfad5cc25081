// The fold of a model with four full-attention groups and four windowed ones. The floor is a copy
// of the bitmap: memcpy on the host, and from device to device on a GPU.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "densefold/bitmap.hpp"
#include "scene/workloads.hpp"
#include "workload.hpp"

namespace densefold::bench {
namespace {

using namespace bitmap;

const std::vector<std::int64_t>& windows = scene::standard_windows;
constexpr std::uint64_t batch_size = 10'000;
constexpr std::uint64_t batch_ranks = 8;

/// Whether a group's chunk is cached. If not, one of its ranks is missing, or all are.
enum class presence { cached, lacks_a_rank, absent };
using pattern = std::function<presence(std::uint64_t group, std::uint64_t chunk)>;

void draw(const pattern& cached, const shape& request, mutable_view found) {
  const std::uint64_t groups = request.windows.size();
  const std::uint64_t ranks = request.num_ranks;
  const auto position = [&](std::uint64_t group, std::uint64_t chunk, std::uint64_t rank) {
    if (request.layout == layout::chunk_major) return (chunk * groups + group) * ranks + rank;
    if (request.layout == layout::group_major) {
      return (group * request.num_chunks + chunk) * ranks + rank;
    }
    return (group * ranks + rank) * (found.size() / (groups * ranks)) + chunk;
  };
  found.set_range(0, found.size());
  for (std::uint64_t group = 0; group < groups; ++group) {
    for (std::uint64_t chunk = 0; chunk < request.num_chunks; ++chunk) {
      const presence state = cached(group, chunk);
      if (state == presence::cached) continue;
      for (std::uint64_t rank = state == presence::absent ? 0 : ranks - 1; rank < ranks; ++rank) {
        found.clear(position(group, chunk, rank));
      }
    }
  }
}

pattern prefix(std::uint64_t num_cached) {
  return [=](auto, auto chunk) { return chunk < num_cached ? presence::cached : presence::absent; };
}

/// In one chunk of a hundred of each windowed group.
pattern holes() {
  return [](auto group, auto chunk) {
    const bool is_hole =
        windows[group] > 0 && std::mt19937_64(chunk * windows.size() + group)() % 100 == 0;
    return is_hole ? presence::lacks_a_rank : presence::cached;
  };
}

pattern one_miss(std::uint64_t at_group, std::uint64_t at_chunk) {
  return [=](auto group, auto chunk) {
    return group == at_group && chunk == at_chunk ? presence::lacks_a_rank : presence::cached;
  };
}

/// The worst case: two groups take turns to rule out every length, so all must be looked at.
pattern no_clean_window() {
  return [](auto group, auto chunk) {
    const bool is_missing = (group == 4 && chunk % 8 == 0) || (group == 5 && chunk % 8 == 4);
    return is_missing ? presence::lacks_a_rank : presence::cached;
  };
}

/// The input and outputs of a trial, all in one kind of memory.
struct buffers {
  buffers(context& owner, const bits& on_host, std::uint64_t num_requests, memory_kind memory)
      : ctx(owner),
        found(copy_to(ctx, on_host, memory)),
        retained(bits::uninitialized(ctx, found.size(), memory)),
        hits(ctx.allocate(num_requests * sizeof(std::uint64_t), memory)) {}

  std::span<std::uint64_t> hit_span() {
    return {static_cast<std::uint64_t*>(hits.data()), hits.size_bytes() / sizeof(std::uint64_t)};
  }

  context& ctx;
  bits found;
  bits retained;
  storage hits;           ///< Of a batch.
  std::uint64_t hit = 0;  ///< Of a single request.
};

template <class Call>
trial make_trial(const std::shared_ptr<buffers>& held, const Call& call) {
  const bytes_view from = std::as_const(held->found).bytes();
  const mutable_bytes_view to = held->retained.bytes();
  const loop copy_on_device = repeat([held, from, to] { held->ctx.copy(from, to); });
  const loop copy_on_host = repeat([held, from, to] {
    std::memcpy(to.data, from.data, from.size);
    benchmark::ClobberMemory();
  });
  return {.call = repeat([held, call] { call(*held); }),
          .floor = to.memory == memory_kind::device ? copy_on_device : copy_on_host,
          .result = [held, to] {
            std::vector<std::byte> all = fetch(held->ctx, to);
            for (const bytes_view part : {bytes_view(held->hits.bytes()), {&held->hit, 8}}) {
              std::ranges::copy(fetch(held->ctx, part), std::back_inserter(all));
            }
            return all;
          }};
}

std::shared_ptr<buffers> single_buffers(context& ctx, const shape& request, const pattern& cached,
                                        memory_kind memory) {
  bits found(num_bits(request));
  draw(cached, request, found);
  return std::make_shared<buffers>(ctx, found, 0, memory);
}

/// For calls that leave `retained` to the floor, wholly or in part.
std::shared_ptr<buffers> with_floor_done(std::shared_ptr<buffers> held) {
  held->ctx.copy(std::as_const(held->found).bytes(), held->retained.bytes());
  return held;
}

workload single(const std::string& name, const shape& request, const pattern& cached) {
  const auto prepare = [=](context& ctx, memory_kind memory) {
    const auto held = single_buffers(ctx, request, cached, memory);
    return make_trial(held, [request, retained = mutable_view(held->retained)](buffers& in) {
      in.hit = fold_unfold_into(in.ctx, in.found, request, retained);
    });
  };
  return {name, request.num_chunks * request.num_ranks * windows.size(), "keys", prepare};
}

workload servable_set(const std::string& name, const shape& request) {
  workload work = single(name, request, holes());
  work.prepare = [=](context& ctx, memory_kind memory) {
    const auto held = with_floor_done(single_buffers(ctx, request, holes(), memory));
    const mutable_view servable(held->retained.bytes().data, request.num_chunks, memory);
    return make_trial(held, [request, servable](buffers& in) {
      in.hit = fold_into(in.ctx, in.found, request, servable);
    });
  };
  return work;
}

workload separate_rows(const std::string& name, const shape& request) {
  workload work = single(name, request, prefix(request.num_chunks));
  work.prepare = [=](context& ctx, memory_kind memory) {
    const auto held = single_buffers(ctx, request, prefix(request.num_chunks), memory);
    std::vector<bitmap::view> found;
    std::vector<mutable_view> retained;
    for (std::uint64_t at = 0; at < held->found.size_bytes(); at += (request.num_chunks + 7) / 8) {
      found.emplace_back(held->found.data() + at, request.num_chunks, memory);
      retained.emplace_back(mutable_view(held->retained).data() + at, request.num_chunks, memory);
    }
    return make_trial(held, [request, found, retained](buffers& in) {
      in.hit = fold_unfold_into(in.ctx, found, request, retained);
    });
  };
  return work;
}

/// The lengths of a service's requests, and how much of each its cache held.
struct traffic {
  std::string name;
  std::vector<std::uint64_t> num_chunks{};
  std::vector<std::uint64_t> num_cached{};
};

/// Through an unlimited cache. The trace numbers its blocks in order of first appearance.
traffic replay(std::istream& trace) {
  traffic result{"mooncake_batch"};
  std::uint64_t num_seen = 0;
  for (std::string line; result.num_chunks.size() < batch_size && std::getline(trace, line);) {
    const std::vector<std::uint64_t> ids = nlohmann::json::parse(line).at("hash_ids");
    const auto first_new = std::ranges::find_if(ids, [&](auto id) { return id >= num_seen; });
    result.num_chunks.push_back(ids.size());
    result.num_cached.push_back(first_new - ids.begin());
    for (const std::uint64_t id : ids) num_seen = std::max(num_seen, id + 1);
  }
  return result;
}

/// Like the trace: a median of 14 chunks, a mean of about 24, and about a third of them cached.
traffic synthetic_traffic() {
  traffic result{"synthetic_batch"};
  std::mt19937_64 random(1);
  std::lognormal_distribution<double> length(std::log(14.0), 1.05);
  while (result.num_chunks.size() < batch_size) {
    const auto num_chunks =
        static_cast<std::uint64_t>(std::clamp(length(random) + 0.5, 1.0, 250.0));
    result.num_chunks.push_back(num_chunks);
    result.num_cached.push_back(random() % 3 == 0 ? num_chunks - 1 : 1);
  }
  return result;
}

template <class Batch>
bits draw_traffic(const Batch& requests, const traffic& load, layout order) {
  bits found(requests.num_bits());
  for (std::size_t i = 0; i < requests.num_requests(); ++i) {
    draw(prefix(load.num_cached[i]), {load.num_chunks[i], batch_ranks, windows, order},
         requests.request(found, i));
  }
  return found;
}

trial batch_trial(context& ctx, const request_batch& requests, const bits& found,
                  memory_kind memory) {
  const auto held = std::make_shared<buffers>(ctx, found, requests.num_requests(), memory);
  return make_trial(held, [requests](buffers& in) {
    fold_unfold_into(in.ctx, in.found, requests, in.retained, in.hit_span(), in.hits.memory());
  });
}

workload batched(const std::string& name, const traffic& load, layout order) {
  const auto prepare = [=](context& ctx, memory_kind memory) {
    const request_batch requests(load.num_chunks, batch_ranks, windows, order);
    return batch_trial(ctx, requests, draw_traffic(requests, load, order), memory);
  };
  return {name, load.num_chunks.size(), "requests", prepare};
}

/// 128 MiB, which no cache holds. Every other request has holes, and the rest are half cached.
workload large_batch(const std::string& name, layout order) {
  constexpr std::uint64_t size = 4096;
  const shape request{4096, batch_ranks, windows, order};
  const auto prepare = [=](context& ctx, memory_kind memory) {
    const request_batch requests(std::vector(size, request.num_chunks), batch_ranks, windows,
                                 order);
    bits found(requests.num_bits());
    draw(holes(), request, requests.request(found, 0));
    draw(prefix(request.num_chunks / 2), request, requests.request(found, 1));
    for (std::size_t i = 2; i < size; ++i) {
      const mutable_view twin = requests.request(found, i - 2);
      std::memcpy(requests.request(found, i).data(), twin.data(), twin.bytes().size);
    }
    return batch_trial(ctx, requests, found, memory);
  };
  return {.name = name, .num_items = size, .unit = "requests", .prepare = prepare, .rounds = 4};
}

constexpr std::uint64_t trace_block_tokens = 512;

/// The same groups, described in tokens.
model in_tokens(std::uint64_t num_ranks, layout order) {
  std::vector<group> groups(windows.size(), {attention::full, trace_block_tokens});
  for (std::size_t i = 0; i < windows.size(); ++i) {
    if (windows[i] <= 0) continue;
    groups[i] = {attention::sliding_window, trace_block_tokens, windows[i] * trace_block_tokens};
  }
  return model(groups, {.num_ranks = num_ranks, .layout = order});
}

workload one_prompt(const std::string& name, const model& served, const prompt& asked,
                    const std::function<void(mutable_view found)>& draw_found) {
  const auto prepare = [=](context& ctx, memory_kind memory) {
    bits found(served.num_bits(asked.num_tokens));
    draw_found(found);
    return make_trial(with_floor_done(std::make_shared<buffers>(ctx, found, 0, memory)),
                      [=](buffers& in) { in.hit = find_hit(in.ctx, in.found, served, asked); });
  };
  return {name, served.num_bits(asked.num_tokens), "keys", prepare};
}

workload one_prompt(const std::string& name, const shape& request, const pattern& cached) {
  return one_prompt(name, in_tokens(request.num_ranks, request.layout),
                    {request.num_chunks * trace_block_tokens},
                    [=](mutable_view found) { draw(cached, request, found); });
}

/// Every kind of group, and two block sizes. Only the middle one of its checkpoints is left.
workload mixed_prompt(const std::string& name, layout order) {
  constexpr std::uint64_t num_tokens = 131'072;
  const model served({{attention::full, 16, 0, true},
                      {attention::sliding_window, 16, 1'024},
                      {attention::chunked_local, 16, 8'192},
                      {attention::mamba, 512}},
                     {.num_ranks = 8, .layout = order});
  return one_prompt(name, served, {num_tokens, num_tokens - 1}, [=](mutable_view found) {
    found.set_range(0, found.size());
    for (std::uint64_t block = 0; block < num_tokens / 512; ++block) {
      if (block != 130) found.clear(served.position(num_tokens, 3, block));
    }
  });
}

workload batched_prompts(const std::string& name, const traffic& load, layout order) {
  const auto prepare = [=](context& ctx, memory_kind memory) {
    std::vector<prompt> asked(load.num_chunks.size());
    for (std::size_t i = 0; i < asked.size(); ++i) {
      asked[i].num_tokens = load.num_chunks[i] * trace_block_tokens;
    }
    const prompt_batch prompts(in_tokens(batch_ranks, order), asked);
    const bits found = draw_traffic(prompts, load, order);
    const auto held = with_floor_done(std::make_shared<buffers>(ctx, found, asked.size(), memory));
    return make_trial(held, [prompts](buffers& in) {
      find_hits_into(in.ctx, in.found, prompts, in.hit_span(), in.hits.memory());
    });
  };
  return {name, load.num_chunks.size(), "requests", prepare};
}

}  // namespace

std::vector<workload> fold_workloads() {
  std::ifstream trace(data_path("fold/conversation_trace.jsonl"));
  const traffic load = trace ? replay(trace) : synthetic_traffic();

  std::vector<workload> all;
  for (const auto& [order, order_name] : {std::pair{layout::chunk_major, "chunk_major"},
                                          {layout::group_major, "group_major"},
                                          {layout::rows, "rows"}}) {
    const std::string family = std::string("fold/") + order_name + "/";
    const auto sized = [order = order](std::uint64_t chunks, std::uint64_t ranks) {
      return shape{chunks, ranks, windows, order};
    };
    all.insert(all.end(), {single(family + "16x8", sized(16, 8), prefix(16)),
                           single(family + "4096x1", sized(4096, 1), prefix(4096)),
                           single(family + "4096x3", sized(4096, 3), prefix(4096)),
                           single(family + "4096x8", sized(4096, 8), prefix(4096)),
                           single(family + "4096x8_half", sized(4096, 8), prefix(2048)),
                           single(family + "4096x8_holes", sized(4096, 8), holes()),
                           single(family + "4096x8_last_miss", sized(4096, 8), one_miss(6, 4095)),
                           single(family + "4096x8_worst", sized(4096, 8), no_clean_window()),
                           single(family + "62500x8", sized(62'500, 8), prefix(62'500)),
                           batched(family + load.name, load, order),
                           large_batch(family + "large_batch", order),
                           servable_set(family + "4096x3_servable_set", sized(4096, 3)),
                           servable_set(family + "4096x8_servable_set", sized(4096, 8)),
                           one_prompt(family + "prompt_16x8", sized(16, 8), prefix(16)),
                           one_prompt(family + "prompt_4096x8", sized(4096, 8), holes()),
                           batched_prompts(family + "prompt_" + load.name, load, order)});
    if (order != layout::chunk_major) all.push_back(mixed_prompt(family + "prompt_mixed", order));
  }
  all.push_back(separate_rows("fold/separate_rows/4096x8", {4096, 8, windows, layout::rows}));
  return all;
}

}  // namespace densefold::bench

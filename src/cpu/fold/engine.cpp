#include "cpu/fold/engine.hpp"

#include <algorithm>

namespace densefold::detail::cpu {
namespace {

// Work is counted in bytes of bitmap. A task takes about as long as waking a thread.
constexpr std::uint64_t work_per_request = 512;
constexpr std::uint64_t work_per_task = 512 * 1024;

/// Calls `serve(first, end)` on the pool's threads, for ranges of requests with about equal work.
template <class Request, class Serve>
void share_requests(thread_pool& pool, std::span<const Request> requests, std::uint64_t size_bytes,
                    const Serve& serve) {
  const std::uint64_t total_work = size_bytes + requests.size() * work_per_request;
  const std::uint64_t num_tasks = std::max<std::uint64_t>(total_work / work_per_task, 1);
  const auto work_before = [&](const Request& request) {
    return request.offset_bytes + (&request - requests.data()) * work_per_request;
  };
  const auto first_of = [&](std::uint64_t task) -> std::size_t {
    if (task == num_tasks) return requests.size();
    const std::uint64_t work = task * (total_work / num_tasks);
    return std::ranges::lower_bound(requests, work, {}, work_before) - requests.begin();
  };
  pool.run(pool.size(), num_tasks, [&](std::size_t task) {
    const std::size_t first = first_of(task);
    const std::size_t end = first_of(task + 1);
    if (first != end) serve(first, end);
  });
}

}  // namespace

void fold_engine::fold_batch(const fold_operation& op, buffers arguments, const buffer& found) {
  const auto requests = arguments[fold_operation::requests].as<const fold_request>();
  const auto hits = arguments[fold_operation::hits].as<std::uint64_t>();
  const auto retained = arguments[fold_operation::output].as<std::byte>();
  if (retained.empty()) {
    std::ranges::fill(hits, 0);
    return;
  }

  const fold::fold_model& prepared = model(op, arguments);
  const auto kernel = kernels_.batch[static_cast<int>(op.layout)];
  share_requests(shared_.pool, requests, retained.size(), [&](std::size_t first, std::size_t end) {
    kernel(prepared,
           {.requests = requests.subspan(first, end - first),
            .hits = &hits[first],
            .found = found.as<const std::byte>(),
            .retained =
                end == requests.size() ? retained : retained.first(requests[end].offset_bytes)});
  });
}

void prompt_engine::run(const prompt_operation& op, buffers arguments, const input& in, outcome&) {
  const auto requests = arguments[prompt_operation::requests].as<const prompt_request>();
  const auto hits = arguments[prompt_operation::hits].as<std::uint64_t>();
  const auto found = in.parts[0].as<const std::byte>();
  // If no prompt has a chunk, the bitmap is empty and so sets no limit on the size of the model.
  // Return before making its tables.
  if (std::ranges::all_of(requests, [](const auto& each) { return each.num_chunks == 0; })) {
    std::ranges::fill(hits, 0);
    return;
  }

  const fold::fold_model& prepared =
      models_.get(op.layout, op.num_ranks,
                  arguments[prompt_operation::rules].as<const group_rule>(), shared_.costs);
  const auto kernel = kernels_.prompts[static_cast<int>(op.layout)];
  const auto serve = [&](std::size_t first, std::size_t end) {
    kernel(prepared, {.requests = requests.subspan(first, end - first),
                      .hits = &hits[first],
                      .chunk_tokens = op.chunk_tokens,
                      .found = found,
                      .servable = arguments[prompt_operation::servable].as<std::byte>()});
  };
  if (requests.size() == 1) return serve(0, 1);
  share_requests(shared_.pool, requests, found.size(), serve);
}

}  // namespace densefold::detail::cpu

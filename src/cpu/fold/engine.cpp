#include "cpu/fold/engine.hpp"

#include <algorithm>

namespace densefold::detail::cpu {
namespace {

// Work is counted in bytes of bitmap. A task takes about as long as waking a thread.
constexpr std::uint64_t work_per_request = 512;
constexpr std::uint64_t work_per_task = 512 * 1024;

}  // namespace

void fold_engine::fold_batch(const buffer& found) {
  const auto requests = arguments_[fold_operation::requests].as<const fold_request>();
  const auto hits = arguments_[fold_operation::hits].as<std::uint64_t>();
  const auto retained = arguments_[fold_operation::output].as<std::byte>();
  if (retained.empty()) {
    std::ranges::fill(hits, 0);
    return;
  }

  const std::uint64_t total_work = retained.size() + requests.size() * work_per_request;
  const std::uint64_t num_tasks = std::max<std::uint64_t>(total_work / work_per_task, 1);
  const auto work_before = [&](const fold_request& request) {
    return request.offset_bytes + (&request - requests.data()) * work_per_request;
  };
  const auto first_of = [&](std::uint64_t task) {
    return std::ranges::lower_bound(requests, task * (total_work / num_tasks), {}, work_before);
  };

  const fold::fold_model& prepared = model();
  const auto kernel = kernels_.batch[static_cast<int>(op_->layout)];
  shared_.pool.run(shared_.pool.size(), num_tasks, [&](std::size_t task) {
    const auto first = first_of(task);
    const auto end = task + 1 == num_tasks ? requests.end() : first_of(task + 1);
    if (first == end) return;
    kernel(prepared,
           {.requests = {first, end},
            .hits = &hits[first - requests.begin()],
            .found = found.as<const std::byte>(),
            .retained = end == requests.end() ? retained : retained.first(end->offset_bytes)});
  });
}

}  // namespace densefold::detail::cpu

// The fold of a batch of requests that share one bitmap.

#include "densefold/bitmap/batch.hpp"

#include <utility>

#include "bitmap/checks.hpp"
#include "bitmap/planning.hpp"

namespace densefold::detail {

struct batch_plan {
  bitmap::shape model;  ///< With no chunks.
  std::vector<fold_request> requests;
  std::uint64_t num_rows = 0;
  std::uint64_t num_bits = 0;

  static const batch_plan& of(const bitmap::request_batch& owner) { return *owner.plan_; }
};

}  // namespace densefold::detail

namespace densefold::bitmap {

using namespace densefold::detail;

namespace {

constexpr const char* call = "fold_unfold";

void require_whole_batch(const char* name, const view& given, const batch_plan& plan) {
  require_size(call, name, given, plan.num_bits);
  if (address_of(given.data()) % 8 != 0) {
    fail<argument_error>(during(call), "the address of ", name,
                         " is not a multiple of 8, as a batch's must be");
  }
}

void run_batch(dispatcher& to, const view& found, const batch_plan& plan,
               const mutable_view& retained, std::span<std::uint64_t> hits,
               memory_kind hits_memory) {
  fold_operation op = describe(plan.model, fold_steps::both);
  op.is_batch = true;
  std::array arguments = arguments_for(plan.model, retained);
  arguments[fold_operation::requests] =
      to_read(plan.requests.data(), std::span(plan.requests).size_bytes());
  arguments[fold_operation::hits] = to_write(hits.data(), hits.size_bytes(), hits_memory);
  const std::array parts{to_read(found)};
  to.run(op, arguments, {parts});
}

}  // namespace

request_batch::request_batch(std::span<const std::uint64_t> num_chunks, std::uint64_t num_ranks,
                             std::vector<std::int64_t> windows, bitmap::layout layout) {
  auto plan = std::make_shared<batch_plan>();
  plan->model = {.num_ranks = num_ranks, .windows = std::move(windows), .layout = layout};
  plan->num_rows = checked_num_rows("batch", plan->model);
  plan->requests.reserve(num_chunks.size());
  for (const std::uint64_t length : num_chunks) {
    plan->requests.push_back({length, plan->num_bits / 8});
    plan->num_bits += 64 * words_for(checked_num_bits("batch", length, plan->num_rows, layout));
    require_within_limit("batch", plan->num_bits);
  }
  plan_ = std::move(plan);
}

std::size_t request_batch::num_requests() const { return plan_->requests.size(); }

std::uint64_t request_batch::num_bits() const { return plan_->num_bits; }

view request_batch::request(view whole, std::size_t index) const {
  require_request("batch", whole, plan_->num_bits, index, num_requests());
  const auto [num_chunks, offset_bytes] = plan_->requests[index];
  return {whole.data() + offset_bytes,
          checked_num_bits("batch", num_chunks, plan_->num_rows, plan_->model.layout),
          whole.memory()};
}

mutable_view request_batch::request(mutable_view whole, std::size_t index) const {
  return as_mutable(request(view(whole), index));
}

batch_result fold_unfold(context& ctx, const view& found, const request_batch& requests,
                         std::optional<memory_kind> memory) {
  dispatcher& to = dispatcher::start_call(ctx);
  const batch_plan& plan = batch_plan::of(requests);
  require_whole_batch("found", found, plan);
  batch_result result{.retained =
                          new_output(ctx, call, plan.num_bits, memory.value_or(found.memory()))};
  to.admit_output(call, plan.requests.size() * sizeof(std::uint64_t));
  result.hits.resize(plan.requests.size());
  run_batch(to, found, plan, result.retained, result.hits, memory_kind::host);
  return result;
}

void fold_unfold_into(context& ctx, const view& found, const request_batch& requests,
                      const mutable_view& retained, std::span<std::uint64_t> hits,
                      memory_kind hits_memory) {
  dispatcher& to = dispatcher::start_call(ctx);
  const batch_plan& plan = batch_plan::of(requests);
  require_whole_batch("found", found, plan);
  require_whole_batch("retained", retained, plan);
  require_hits(call, hits, plan.requests.size(), found);
  require_apart(call, "retained", retained.bytes(), "found", found.bytes());
  require_apart(call, "hits", {hits.data(), hits.size_bytes()}, "retained", retained.bytes());
  run_batch(to, found, plan, retained, hits, hits_memory);
}

}  // namespace densefold::bitmap

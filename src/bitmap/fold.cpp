// The public fold and unfold of a single request in one bitmap.

#include "densefold/bitmap/fold.hpp"

#include "bitmap/checks.hpp"
#include "bitmap/planning.hpp"

namespace densefold::bitmap {

using namespace densefold::detail;

namespace {

[[gnu::always_inline]] inline std::uint64_t run_fold(dispatcher& to, fold_steps steps,
                                                     const view& found, const shape& request,
                                                     const mutable_view& output) {
  const std::array parts{to_read(found)};
  return to.run(describe(request, steps), arguments_for(request, output), {parts}).hit;
}

void run_unfold(dispatcher& to, std::uint64_t hit, const shape& request,
                const mutable_view& retained) {
  to.run(describe(request, fold_steps::unfold, hit), arguments_for(request, retained), {});
}

}  // namespace

std::uint64_t num_bits(const shape& request) { return checked_num_bits("num_bits", request); }

fold_result fold_unfold(context& ctx, const view& found, const shape& request,
                        std::optional<memory_kind> memory) {
  constexpr const char* call = "fold_unfold";
  dispatcher& to = dispatcher::start_call(ctx);
  require_size(call, "found", found, checked_num_bits(call, request));
  bits retained = new_output(ctx, call, found.size(), memory.value_or(found.memory()));
  return {run_fold(to, fold_steps::both, found, request, retained), std::move(retained)};
}

std::uint64_t fold_unfold_into(context& ctx, const view& found, const shape& request,
                               const mutable_view& retained) {
  constexpr const char* call = "fold_unfold";
  dispatcher& to = dispatcher::start_call(ctx);
  require_size(call, "found", found, checked_num_bits(call, request));
  require_size(call, "retained", retained, found.size());
  require_apart(call, "retained", retained.bytes(), "found", found.bytes());
  return run_fold(to, fold_steps::both, found, request, retained);
}

bits fold(context& ctx, const view& found, const shape& request,
          std::optional<memory_kind> memory) {
  constexpr const char* call = "fold";
  dispatcher& to = dispatcher::start_call(ctx);
  require_size(call, "found", found, checked_num_bits(call, request));
  bits servable = new_output(ctx, call, request.num_chunks, memory.value_or(found.memory()));
  run_fold(to, fold_steps::fold, found, request, servable);
  return servable;
}

std::uint64_t fold_into(context& ctx, const view& found, const shape& request,
                        const mutable_view& servable) {
  constexpr const char* call = "fold";
  dispatcher& to = dispatcher::start_call(ctx);
  require_size(call, "found", found, checked_num_bits(call, request));
  require_size(call, "servable", servable, request.num_chunks);
  require_apart(call, "servable", servable.bytes(), "found", found.bytes());
  return run_fold(to, fold_steps::fold, found, request, servable);
}

std::int64_t highest_set_bit(context& ctx, const view& source) {
  dispatcher& to = dispatcher::start_call(ctx);
  require_valid("highest_set_bit", source);
  const std::array parts{to_read(source)};
  const std::uint64_t width = to.run(highest_bit_operation{source.size()}, {}, {parts}).hit;
  return static_cast<std::int64_t>(width) - 1;
}

bits unfold(context& ctx, std::uint64_t hit, const shape& request, memory_kind memory) {
  constexpr const char* call = "unfold";
  dispatcher& to = dispatcher::start_call(ctx);
  bits retained = new_output(ctx, call, checked_num_bits(call, request), memory);
  run_unfold(to, hit, request, retained);
  return retained;
}

void unfold_into(context& ctx, std::uint64_t hit, const shape& request,
                 const mutable_view& retained) {
  constexpr const char* call = "unfold";
  dispatcher& to = dispatcher::start_call(ctx);
  require_size(call, "retained", retained, checked_num_bits(call, request));
  run_unfold(to, hit, request, retained);
}

}  // namespace densefold::bitmap

// The cost of a public call that computes nothing. Its floor is one plain indirect call.

#include <benchmark/benchmark.h>

#include <memory>

#include "densefold/bitmap.hpp"
#include "scene/workloads.hpp"
#include "workload.hpp"

namespace densefold::bench {
namespace {

std::uint64_t do_nothing() { return 0; }

// Volatile, so that the compiler cannot see through it.
std::uint64_t (*volatile indirect_call)() = do_nothing;

trial prepare(context& ctx, memory_kind) {
  struct buffers {
    bitmap::shape request{16, 8, scene::standard_windows};
    bitmap::bits found{bitmap::num_bits(request)};
    bitmap::bits retained{found.size()};
  };
  const auto held = std::make_shared<buffers>();
  return {.call = repeat([&ctx, held, retained = bitmap::mutable_view(held->retained)] {
            benchmark::DoNotOptimize(
                bitmap::fold_unfold_into(ctx, held->found, held->request, retained));
          }),
          .floor = repeat([] { benchmark::DoNotOptimize(indirect_call()); })};
}

}  // namespace

std::vector<workload> dispatch_workloads() {
  return {{.name = "dispatch", .prepare = prepare, .rounds = 50, .only_backend = "noop"}};
}

}  // namespace densefold::bench

#pragma once

#include <optional>
#include <vector>

#include "arrays.hpp"
#include "core/thread_pool.hpp"
#include "densefold/context.hpp"
#include "gil.hpp"
#include "recipe.hpp"

namespace densefold::python {

/// A context, and what Python's calls need beside it. Each Python thread has its own.
struct engine {
  /// With a `gpu`, the context works on that one, and on a stream that producers can be told of.
  engine(std::string_view backend, std::optional<int> gpu, context_options options);

  /// Refuses what is past `max_output_bytes`.
  tensor allocate(const extents& shape, dtype type, memory_kind memory);

  int device;
  std::shared_ptr<void> cuda_stream;
  context ctx;

  // For batches, whose samples are shared among contexts of one thread each.
  call_costs pool_costs;
  detail::thread_pool pool;
  std::vector<context> sample_contexts;
  std::vector<report> sample_reports;
  std::optional<std::size_t> failed_sample;
};

/// Whether a call is worth letting other threads run: taking the GIL back from a busy one can cost
/// 5 ms, and these sizes take about 0.1 ms.
constexpr bool has_many_events(std::uint64_t count) { return count >= 1 << 15; }
constexpr bool has_many_cells(std::uint64_t count) { return count >= 1 << 19; }

/// Throws unless the caller's `out` has this shape, and this type if there is one.
void check_output(const tensor_view& out, const extents& shape, std::optional<dtype> type);

/// Stacks the samples' tensors, padded with zeros to the longest, in `out` or a new array.
nb::object compute_batch(engine& self, const recipe& what,
                         const std::vector<const borrowed_events*>& samples, nb::handle out);

}  // namespace densefold::python

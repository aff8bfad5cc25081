#pragma once

#include <optional>
#include <vector>

#include "arrays.hpp"
#include "densefold/context.hpp"
#include "gil.hpp"
#include "recipe.hpp"

namespace densefold::python {

/// A context, and what Python's calls need beside it. Each Python thread has its own.
struct engine {
  /// With a `gpu`, the context works on that one, and on a stream that producers can be told of.
  engine(std::string_view backend, std::optional<int> gpu, context_options options);
  ~engine();

  /// Whether it took the thread's current GPU, and another has been made current since.
  bool has_been_left() const;

  /// Refuses what is past `max_output_bytes`.
  tensor allocate(const extents& shape, dtype type, memory_kind memory);

  int device;
  std::shared_ptr<void> cuda_stream;
  context ctx;
  bool chooses_gpu;
  bool always_waits;                   ///< For a GPU, or for another process.
  bool may_use_gpu;                    ///< Closing a backend that has used one waits for it.
  std::vector<report> sample_reports;  ///< Of the latest batch.
};

/// Whether a call is worth letting other threads run: taking the GIL back from a busy one can cost
/// 5 ms, and these sizes take about 0.1 ms.
constexpr bool has_many_events(std::uint64_t count) { return count >= 1 << 15; }
constexpr bool has_many_cells(std::uint64_t count) { return count >= 1 << 19; }

}  // namespace densefold::python

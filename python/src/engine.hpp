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
  /// With a `gpu`, the context works on that GPU, on a stream to pass to DLPack's producers.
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
  bool always_waits;                   ///< Every call waits for a GPU, or for another process.
  bool may_use_gpu;                    ///< If so, closing the backend may wait for the GPU.
  std::vector<report> sample_reports;  ///< One for each sample of the latest batch.
};

void bind_calls(nb::module_& module, nb::class_<engine>& engines);

/// Whether a call is long enough to release the GIL for. Taking it back from a busy thread can cost
/// 5 ms, and calls of these sizes take about 0.1 ms.
constexpr bool has_many_events(std::uint64_t count) { return count >= 1 << 15; }
constexpr bool has_many_cells(std::uint64_t count) { return count >= 1 << 19; }

}  // namespace densefold::python

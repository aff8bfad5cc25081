#pragma once

#include <string>
#include <vector>

#include "workload.hpp"

namespace densefold::bench {

/// A workload on one backend: a line of the table. Its benchmarks are `name()` and `floor_name()`.
struct entry {
  workload work;
  std::string label;  ///< The backend, and for a GPU, whether the data is resident.
  std::string backend;
  memory_kind memory = memory_kind::host;

  std::string name() const { return work.name + "/" + label; }
  std::string floor_name() const { return name() + "/floor"; }
  std::string reference_name() const { return work.name + "/reference"; }
};

/// Registers every workload with Google Benchmark, on every backend that computes and is available.
/// A result is compared with the reference's before it is timed.
std::vector<entry> register_benchmarks(const std::vector<workload>& workloads);

/// Frees the buffers and contexts of the latest workload, which must not outlive CUDA's runtime.
/// Returns whether every benchmark ran and agreed with the reference.
bool finish_benchmarks();

}  // namespace densefold::bench

#pragma once

// `densefold bench all`: every workload at a few sizes, with each contender beside the first.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/bench/heat.hpp"

namespace densefold::cli::bench {

/// A contender of an overview.
struct overview_column {
  contender who;
  std::string name;     ///< The backend's, with a number if it was asked for twice, as in "cpu #2".
  std::string place{};  ///< "resident", "with transfers", a kind of memory, or empty.

  std::string label() const { return place.empty() ? name : name + ' ' + place; }
};

/// For a backend that runs on a GPU. The column's place says where its data is.
overview_column gpu_column(const contender& who, const std::string& name);

struct overview {
  std::vector<overview_column> columns{};
  std::vector<workload_results> rows{};
  std::string origin{};  ///< The recording, or empty if the events are generated.
  std::string cpu{};     ///< What `list_backends` says of the CPU.
  std::string gpus{};    ///< What it says of the GPUs, or why there is none.
  bool has_gpu = false;
};

/// An overview that has no columns or rows yet. This starts CUDA.
overview survey_machine();

/// An overview that has its columns, but no rows yet. With no `backends` they are the CPU and each
/// usable GPU. With no `data`, a GPU has two: resident, and with transfers from ordinary memory.
/// Throws for a backend that cannot run or computes nothing.
overview plan_overview(std::span<const std::string> backends, std::span<const memory_kind> data,
                       const context_options& options);

struct overview_options {
  std::optional<std::uint64_t> max_size{};
  std::optional<std::uint64_t> warmup_calls{};
  std::optional<std::uint64_t> timed_calls{};
  /// Told of each size before it is run.
  std::function<void(std::uint64_t size)> on_size{};
};

/// Runs the workload's sizes, until the next would take too long. Throws for a wrong result.
workload_results run_overview_row(const workload& work, std::span<const overview_column> columns,
                                  const overview_options& options);

}  // namespace densefold::cli::bench

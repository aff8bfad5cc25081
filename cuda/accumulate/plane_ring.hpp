#pragma once

#include <cstdint>
#include <span>

#include "cuda/accumulate/kernels.hpp"
#include "cuda/runtime/downloader.hpp"
#include "cuda/runtime/gpu.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail::cuda {

/// A ring of the planes that events are added to, always in plain device memory. Output k uses
/// plane k % size(), which is reused once that output is finished.
class plane_ring {
 public:
  static constexpr std::uint64_t endless = UINT64_MAX;

  explicit plane_ring(gpu& device) : device_(device), downloader_(device) {}

  /// The remap's table, for the operations to come.
  void set_table(std::span<const std::int32_t> table) { table_ = table; }
  /// `num_outputs` is `endless` for a stream. Call `arrange` and `start` next.
  void set_outputs(const accumulate_operation& op, std::uint64_t num_outputs, const buffer& output);
  void arrange(arrangement& memory, std::uint64_t size);
  void start();

  std::uint64_t size() const { return size_; }
  std::uint64_t num_finished() const { return num_finished_; }

  /// A pass that adds to outputs [first, end). The caller says which events.
  scatter_pass pass_over(std::uint64_t first, std::uint64_t end) const;

  /// Queues the finishing of all outputs before `end`.
  void finish_until(std::uint64_t end, const slice_list& slices, stream_state* state);

  /// Finished outputs are complete after this call and then a wait for the work stream.
  void flush() { downloader_.flush(); }

 private:
  bool is_stream() const { return num_outputs_ == endless; }

  gpu& device_;
  downloader downloader_;
  accumulate_operation op_;
  std::span<const std::int32_t> table_;
  std::int32_t* resident_table_ = nullptr;
  std::uint64_t num_outputs_ = 0;
  std::uint64_t size_ = 0;
  std::uint64_t num_finished_ = 0;
  std::uint64_t* planes_ = nullptr;
  std::uint64_t num_cells_ = 0;
  bool carries_ = false;  ///< One more plane, for `closed_planes::carried`.
};

}  // namespace densefold::detail::cuda

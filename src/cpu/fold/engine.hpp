#pragma once

#include <cstdint>

#include "cpu/fold/kernels.hpp"
#include "cpu/fold/model.hpp"
#include "cpu/resources.hpp"

namespace densefold::detail::cpu {

/// A single request stays on the calling thread, where it runs at the speed of memory. A large
/// batch is shared among the threads.
class fold_engine {
 public:
  explicit fold_engine(resources& shared) : shared_(shared) {}

  void begin(const fold_operation& op, buffers arguments) {
    op_ = &op;
    arguments_ = arguments;
  }

  void push(const input& in) {
    if (op_->is_batch) return fold_batch(in.parts[0]);
    const auto kernel =
        op_->separate_rows ? kernels_.separate_rows : kernels_.one[static_cast<int>(op_->layout)];
    const buffers outputs = arguments_.subspan(fold_operation::output);
    hit_ = op_->num_chunks == 0 ? 0 : kernel(model(), *op_, in.parts, outputs);
  }

  void finish(outcome& result) const { result.hit = hit_; }

 private:
  const fold::fold_model& model() {
    return models_.get(op_->layout, op_->num_ranks,
                       arguments_[fold_operation::windows].as<const std::int64_t>(), shared_.costs);
  }
  void fold_batch(const buffer& found);

  resources& shared_;
  fold::kernel_table kernels_ = fold::best_kernels();
  fold::model_cache<std::int64_t> models_;
  const fold_operation* op_ = nullptr;
  buffers arguments_;
  std::uint64_t hit_ = 0;
};

class prompt_engine {
 public:
  explicit prompt_engine(resources& shared) : shared_(shared) {}

  void begin(const prompt_operation& op, buffers arguments) {
    op_ = &op;
    arguments_ = arguments;
  }
  void push(const input& in);
  void finish(outcome&) const {}

 private:
  resources& shared_;
  fold::kernel_table kernels_ = fold::best_kernels();
  fold::model_cache<group_rule> models_;
  const prompt_operation* op_ = nullptr;
  buffers arguments_;
};

class highest_bit_engine {
 public:
  explicit highest_bit_engine(resources&) {}

  void begin(const highest_bit_operation& op, buffers) { num_bits_ = op.num_bits; }
  void push(const input& in) { hit_ = kernels_.bit_width(in.parts[0].data, num_bits_); }
  void finish(outcome& result) const { result.hit = hit_; }

 private:
  fold::kernel_table kernels_ = fold::best_kernels();
  std::uint64_t num_bits_ = 0;
  std::uint64_t hit_ = 0;
};

}  // namespace densefold::detail::cpu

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

  void run(const fold_operation& op, buffers arguments, const input& in, outcome& result) {
    if (op.is_batch) return fold_batch(op, arguments, in.parts[0]);
    const auto kernel =
        op.separate_rows ? kernels_.separate_rows : kernels_.one[static_cast<int>(op.layout)];
    const buffers outputs = arguments.subspan(fold_operation::output);
    result.hit = op.num_chunks == 0 ? 0 : kernel(model(op, arguments), op, in.parts, outputs);
  }

 private:
  const fold::fold_model& model(const fold_operation& op, buffers arguments) {
    return models_.get(op.layout, op.num_ranks,
                       arguments[fold_operation::windows].as<const std::int64_t>(), shared_.costs);
  }
  void fold_batch(const fold_operation& op, buffers arguments, const buffer& found);

  resources& shared_;
  fold::kernel_table kernels_ = fold::best_kernels();
  fold::model_cache<std::int64_t> models_;
};

class prompt_engine {
 public:
  explicit prompt_engine(resources& shared) : shared_(shared) {}

  void run(const prompt_operation& op, buffers arguments, const input& in, outcome& result);

 private:
  resources& shared_;
  fold::kernel_table kernels_ = fold::best_kernels();
  fold::model_cache<group_rule> models_;
};

class highest_bit_engine {
 public:
  explicit highest_bit_engine(resources&) {}

  void run(const highest_bit_operation& op, buffers, const input& in, outcome& result) const {
    result.hit = kernels_.bit_width(in.parts[0].data, op.num_bits);
  }

 private:
  fold::kernel_table kernels_ = fold::best_kernels();
};

}  // namespace densefold::detail::cpu

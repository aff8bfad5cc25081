#pragma once

#include <cstdint>

#include "dispatch/backends.hpp"

namespace densefold::detail::reference {

/// The definition, one bit at a time.
class fold_engine {
 public:
  explicit fold_engine(backend_settings&) {}

  void begin(const fold_operation& op, buffers arguments);
  void push(const input& in);
  void finish(outcome& result) const { result.hit = hit_; }

 private:
  fold_operation op_;
  buffers arguments_;
  std::uint64_t hit_ = 0;
};

class prompt_engine {
 public:
  explicit prompt_engine(backend_settings&) {}

  void begin(const prompt_operation& op, buffers arguments) {
    op_ = op;
    arguments_ = arguments;
  }
  void push(const input& in);
  void finish(outcome&) const {}

 private:
  prompt_operation op_;
  buffers arguments_;
};

class highest_bit_engine {
 public:
  explicit highest_bit_engine(backend_settings&) {}

  void begin(const highest_bit_operation& op, buffers) { num_bits_ = op.num_bits; }
  void push(const input& in);
  void finish(outcome& result) const { result.hit = hit_; }

 private:
  std::uint64_t num_bits_ = 0;
  std::uint64_t hit_ = 0;
};

}  // namespace densefold::detail::reference

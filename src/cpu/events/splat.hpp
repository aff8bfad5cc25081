#pragma once

#include "base/host_memory.hpp"
#include "cpu/resources.hpp"
#include "dispatch/backend.hpp"

namespace densefold::detail::cpu {

/// Any free thread makes a whole bin, in a plane of its own, from the events on either side of it.
class splat_worker {
 public:
  explicit splat_worker(resources& shared) : shared_(shared) {}

  void run(const splat_operation& op, buffers arguments, const input& in, outcome&);

 private:
  resources& shared_;
  host_scratch planes_;
};

}  // namespace densefold::detail::cpu

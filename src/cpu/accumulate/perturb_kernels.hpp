#pragma once

#include "dispatch/job/host_kernels.hpp"

namespace densefold::detail::cpu {

/// `host_kernels::perturb`, with vectors.
void perturb_block(const perturber& changes, const event_reader& events, bool wants_time_steps,
                   perturbed_block& block);

}  // namespace densefold::detail::cpu

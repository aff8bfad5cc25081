#pragma once

#include "densefold/events/filter.hpp"
#include "dispatch/job/intake.hpp"

namespace densefold::detail {

struct chunk_filter_access {
  /// What the rules have made of the events so far. Only a noise filter keeps this up.
  static const intake& seen_by(const events::chunk_filter& filter);
  /// Promises, before the first push, that all pushes go to one backend.
  static void keep_to_one_backend(events::chunk_filter& filter);
};

}  // namespace densefold::detail

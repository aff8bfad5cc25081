#pragma once

#include <functional>
#include <optional>

#include "pipeline/preprocess/job.hpp"

namespace densefold::preprocess {

using progress_callback = std::function<void(const io::progress&)>;

/// Does one task in this process, whole or not at all. Unset if another process is working on it.
std::optional<outcome> attempt(context& ctx, const job& whole, const task& part,
                               const progress_callback& on_progress);

}  // namespace densefold::preprocess

#pragma once

#include <cstdint>
#include <functional>

namespace densefold::test {

/// How often any thread asks the C heap for memory while `action` runs.
std::uint64_t count_heap_allocations(const std::function<void()>& action);

}  // namespace densefold::test

#include "cuda/callers_stream.hpp"
#include "support/backends.hpp"

namespace densefold::test {

bool is_emulated() { return false; }

std::vector<backend_case> backends_under_test() { return {{"cuda", "cuda"}}; }

}  // namespace densefold::test

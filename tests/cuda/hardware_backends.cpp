#include "support/backends.hpp"

namespace densefold::test {

std::vector<backend_case> backends_under_test() { return {{"cuda", "cuda"}}; }

}  // namespace densefold::test

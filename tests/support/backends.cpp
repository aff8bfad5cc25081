#include "support/backends.hpp"

#include <cstdlib>

namespace densefold::test {

void require_gpu() {
  for (const backend_info& backend : list_backends()) {
    if (backend.name != "cuda" || backend.available) continue;
    if (std::getenv("DENSEFOLD_REQUIRE_GPU") != nullptr) FAIL() << "no GPU: " << backend.detail;
    GTEST_SKIP() << "no GPU: " << backend.detail;
  }
}

void backend_test::SetUp() {
  const backend_case& backend = GetParam();
  backend.prepare();
  if (backend.name == "cuda") require_gpu();
  if (IsSkipped() || HasFatalFailure()) return;
  context_ = context::open(backend.name, backend.options);
}

}  // namespace densefold::test

// Stands in for manifest.cpp where toml++ was not found.

#include "densefold/error.hpp"
#include "remote/client/runners.hpp"

namespace densefold::detail::remote {

manifest read_manifest(const std::filesystem::path&) {
  throw data_error("densefold was built without toml++, and so cannot read manifests");
}

}  // namespace densefold::detail::remote

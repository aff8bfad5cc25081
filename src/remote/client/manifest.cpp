#include "remote/client/runners.hpp"

// From its headers alone, so that programs which link densefold need not link toml++.
#define TOML_HEADER_ONLY 1
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "base/errors.hpp"

namespace densefold::detail::remote {

manifest read_manifest(const std::filesystem::path& file) try {
  const toml::table keys = toml::parse_file(file.native());
  if (keys.contains("backend") && !keys["backend"].is_string()) {
    fail<data_error>("backend is not a string");
  }
  return {.name = keys["name"].value_exact<std::string>(),
          .version = keys["version"].value_exact<std::string>(),
          .interface_version = keys["interface_version"].value_exact<std::int64_t>(),
          .platform = keys["platform"].value_exact<std::string>(),
          .path = keys["path"].value_exact<std::string>(),
          .backend = keys["backend"].value_exact<std::string>()};
} catch (const toml::parse_error& wrong) {
  const auto line = wrong.source().begin.line;
  fail<data_error>(line > 0 ? concat("line ", line, ": ") : "", wrong.description());
}

}  // namespace densefold::detail::remote

// Writes a RAW file of any length, in bounded memory, about as fast as the disk takes it.

#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <exception>
#include <iostream>
#include <system_error>

#include "raw_streams.hpp"

namespace {

constexpr const char* usage = R"(Usage: densefold_generate COUNT [evt3 | evt2 | RECORDING] > FILE

Writes COUNT events of a generated scene, in EVT3 by default: 1280x720, 25 events a microsecond,
about 4 bytes each. Or repeats a short recording until it has at least COUNT.
)";

void write_out(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() ||
      std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "the output is incomplete");
  }
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace densefold;

  const std::string_view number = argc > 1 ? argv[1] : "";
  const std::string_view source = argc > 2 ? argv[2] : "evt3";
  std::uint64_t count = 0;
  const auto [end, failure] = std::from_chars(number.begin(), number.end(), count);
  if (failure != std::errc() || end != number.end() || argc > 3 || ::isatty(STDOUT_FILENO) != 0) {
    std::cerr << usage;
    return 2;
  }
  if (source == "evt2" || source == "evt3") {
    bench::write_scene(source == "evt2" ? events::raw_format::evt2 : events::raw_format::evt3,
                       count, write_out);
  } else {
    bench::write_repeated(source, count, write_out);
  }
  return 0;
} catch (const std::exception& failure) {
  std::cerr << "densefold_generate: " << failure.what() << '\n';
  return 1;
}

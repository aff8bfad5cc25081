// densefold's side of decode.py. Reads a file on one thread, once for a digest and once for the
// clock, and prints the seconds, the number of events and the digest.

#include <chrono>
#include <exception>
#include <iostream>
#include <string_view>

#include "densefold/io/read.hpp"
#include "densefold/io/reader.hpp"

namespace {

using namespace densefold;

struct totals {
  bool has_digest = false;
  std::uint64_t count = 0;
  std::uint64_t digest = 0;

  /// As `digest_of` in decode.py.
  void add(const events::view& block) {
    for (std::uint64_t i = 0; has_digest && i < block.size; ++i) {
      const std::uint64_t t = static_cast<const std::int64_t*>(block.t.data)[i];
      const std::uint64_t x = static_cast<const std::uint16_t*>(block.x.data)[i];
      const std::uint64_t y = static_cast<const std::uint16_t*>(block.y.data)[i];
      const bool on = static_cast<const std::int8_t*>(block.p.data)[i] > 0;
      digest += (2 * (count + i) + 1) * (t << 23 | x << 12 | y << 1 | (on ? 1 : 0));
    }
    count += block.size;
  }
};

void read(const char* path, bool whole, totals& found) {
  if (whole) return found.add(io::read(path).events);
  io::reader file(path);
  for (events::view block = file.next_events(); block.size > 0; block = file.next_events()) {
    found.add(block);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view task = argc == 3 ? argv[2] : "";
  if (task != "blocks" && task != "whole") {
    std::cerr << "Usage: densefold_time_read FILE blocks|whole\n";
    return 2;
  }
  totals checked{.has_digest = true};
  read(argv[1], task == "whole", checked);

  totals timed;
  const auto start = std::chrono::steady_clock::now();
  read(argv[1], task == "whole", timed);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cout << elapsed.count() << ' ' << timed.count << ' ' << checked.digest << '\n';
  return 0;
} catch (const std::exception& failure) {
  std::cerr << "densefold_time_read: " << failure.what() << '\n';
  return 1;
}

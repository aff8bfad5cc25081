// libFuzzer's target for the chunks of HDF5.
// DENSEFOLD_FUZZ_FORMAT is hdf5-ecf or hdf5-filters.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "io/read/hdf5/filters.hpp"

namespace {

using namespace densefold::detail;

bool is_for_ecf = true;

void require(bool condition) {
  if (!condition) std::abort();
}

void decode_any_ecf(std::string_view bytes) {
  // The columns are neighbours, so no sanitizer would see one run into the next.
  static ecf_events events;
  constexpr std::size_t last = ecf_events::room - 1;
  events.t[last] = events.x[last] = events.y[last] = events.p[last] = 77;
  try {
    decode_ecf(bytes, false, events);
    require(events.count <= ecf_events::capacity);
    for (std::size_t i = 0; i < events.count; ++i) {
      require(events.x[i] < 2048 + 5 && events.y[i] < 2048 && events.p[i] >> 1 == 0);
    }
  } catch (const damaged_chunk&) {
  }
  require(events.t[last] == 77 && events.x[last] == 77 && events.y[last] == 77 &&
          events.p[last] == 77);
}

/// The first bytes choose two filters, their parameter, and the size.
void undo_any_filters(std::string_view bytes) try {
  using enum filter_id;
  constexpr std::array ids{gzip, shuffle, fletcher32, lzf, blosc, lz4, zstd};
  if (bytes.size() < 4) return;
  const auto byte = [bytes](std::size_t i) -> unsigned {
    return static_cast<std::uint8_t>(bytes[i]);
  };
  const std::vector<chunk_filter> filters{{ids[byte(0) % ids.size()], {byte(2)}},
                                          {ids[byte(1) % ids.size()], {byte(2)}}};
  std::array<scratch_bytes, 2> scratch;
  const std::string plain(undo_filters(filters, byte(0) >> 6, bytes.substr(4), byte(3), scratch));
  require(plain.size() == byte(3));
} catch (const damaged_chunk&) {
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* const name = std::getenv("DENSEFOLD_FUZZ_FORMAT");
  is_for_ecf = name == nullptr || std::string_view(name) == "hdf5-ecf";
  std::filesystem::create_directory("corpus");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  (is_for_ecf ? decode_any_ecf : undo_any_filters)({reinterpret_cast<const char*>(data), size});
  return 0;
}

// Succeeds if densefold::io_lite reads the RAW file that it has written, and refuses HDF5.

#include <densefold/io.hpp>
#include <fstream>

static_assert(DENSEFOLD_VERSION == PACKAGE_VERSION);

int main(int, char** argv) {
  const densefold::events::table events{{5}, {1}, {2}, {1}};
  densefold::io::raw_writer writer(argv[1]);
  writer.append(events);
  writer.commit();
  if (densefold::io::read(argv[1]).events.t != events.t) return 1;
  std::ofstream(argv[1]) << "\x89HDF\r\n\x1A\n";
  try {
    densefold::io::read(argv[1]);
  } catch (const densefold::data_error& refusal) {
    return std::string_view(refusal.what()).ends_with("link densefold::io") ? 0 : 1;
  }
  return 1;
}

// libFuzzer's target for every parser. DENSEFOLD_FUZZ_FORMAT chooses one, whose samples are put in
// ./corpus. Inputs are written to the working folder.

#include <cstdlib>
#include <fstream>
#include <iostream>

#include "fuzz/read_any_bytes.hpp"
#include "fuzz/samples.hpp"

namespace {

std::string_view chosen_format;

/// Files that open as another format are left to that one's run.
bool is_in_another_format(const std::filesystem::path& path) try {
  const bool is_compressed = densefold::test::is_compressed_whole(path);
  if (is_compressed || chosen_format == "compressed") {
    return !is_compressed || (chosen_format != "compressed" && chosen_format != "npz");
  }
  return densefold::io::reader(path).format() != (chosen_format == "shd" ? "hdf5" : chosen_format);
} catch (const densefold::data_error&) {
  return false;
}

/// Few inputs fill a block, so now and then one has its end repeated until it fills several.
std::string stretched(std::string_view input) {
  constexpr std::size_t one_in = 256;
  constexpr std::size_t several_blocks_bytes = 900'000;
  const std::size_t hash = std::hash<std::string_view>()(input);
  std::string bytes(input);
  if (input.empty() || hash % one_in != 0) return bytes;
  const std::string_view end = input.substr(hash / one_in % input.size());
  while (bytes.size() < several_blocks_bytes) bytes += end;
  return bytes;
}

/// Splits the input into the three .npy files of a folder.
void write_evimo2(const std::filesystem::path& folder, std::string_view input) {
  std::filesystem::create_directory(folder);
  for (const std::string name : {"t", "xy", "p"}) {
    const std::string_view file = input.substr(0, input.find("\x93NUMPY", 1));
    std::ofstream(folder / ("dataset_events_" + name + ".npy"), std::ios::binary) << file;
    input.remove_prefix(file.size());
  }
}

/// Its numbers may far outnumber its bytes, so only the sanitizers judge it.
void read_compressed_array(const std::filesystem::path& path) try {
  densefold::io::read_array(path);
} catch (const densefold::error&) {
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  if (const char* name = std::getenv("DENSEFOLD_FUZZ_FORMAT")) chosen_format = name;
  std::filesystem::create_directory("corpus");
  int count = 0;
  for (const auto& [format, contents] : densefold::test::sample_files()) {
    if (format != chosen_format) continue;
    std::ofstream("corpus/sample-" + std::to_string(count++), std::ios::binary) << contents;
  }
  if (!std::filesystem::is_empty("corpus")) return 0;
  std::cerr << "Set DENSEFOLD_FUZZ_FORMAT to a format, as densefold info names them\n";
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::filesystem::path path = chosen_format == "atis-bin" ? "input.bin" : "input";
  std::filesystem::remove_all(path);  // Some file systems flush a file that is truncated.
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (chosen_format == "evimo2") {
    write_evimo2(path, input);
  } else {
    std::ofstream(path, std::ios::binary) << stretched(input);
  }
  try {
    if (is_in_another_format(path)) return -1;
    densefold::test::read_any_bytes(path);
  } catch (const densefold::limit_error&) {
    // Only HDF5 has a limit, on its chunks.
    if (input.find("\x89HDF") == input.npos) throw;
  }
  if (chosen_format == "hdf5") {
    read_compressed_array(path);
  } else if ((chosen_format == "npy" || chosen_format == "text") &&
             input.find("\x89HDF") == input.npos) {
    densefold::test::read_any_array(path);
  }
  return 0;
}

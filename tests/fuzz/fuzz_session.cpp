// libFuzzer's target for a server's side of a connection: the frame parser, the checks, and behind
// them the CPU backend. Real clients' requests are put in ./corpus.

#include <filesystem>
#include <fstream>

#include "remote/conversations.hpp"

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  std::filesystem::create_directory("corpus");
  int count = 0;
  for (const std::string& said : densefold::test::sample_conversations()) {
    std::ofstream("corpus/sample-" + std::to_string(count++), std::ios::binary) << said;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  densefold::test::replay({reinterpret_cast<const char*>(data), size}, "cpu");
  return 0;
}

#include "cli/on_cluster.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>

#include "base/file_descriptor.hpp"
#include "densefold/error.hpp"

namespace densefold::cli {

void continue_on_cluster(const std::string& scheduler, const preprocess::job& whole,
                         const backend_choice& backend) {
  const char* const python = std::getenv("_DENSEFOLD_PYTHON");  // python/scripts/command.py
  if (python == nullptr) {
    throw argument_error(
        "--scheduler needs the command that comes with the Python package, "
        "densefold[dask]");
  }
  const int job_file = ::memfd_create("job", 0);
  const context_options& options = backend.options;
  // The working folder, which -c puts on the path, may hold any module.
  constexpr const char* script =
      "import sys; sys.path = [each for each in sys.path if each]\n"
      "from densefold._preprocess_command import main; main(*sys.argv[1:])";
  std::vector<std::string> words{python,
                                 "-c",
                                 script,
                                 scheduler,
                                 std::to_string(job_file),
                                 backend.name,
                                 options.memory == gpu_memory::managed ? "managed" : "device",
                                 std::to_string(options.threads),
                                 std::to_string(options.budget_bytes),
                                 std::to_string(options.max_windows),
                                 std::to_string(options.max_buffered_events)};
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  if (job_file >= 0 && detail::write_all(job_file, preprocess::pack(whole))) {
    ::execv(python, arguments.data());
  }
  throw std::system_error(errno, std::generic_category(), std::string("cannot start ") + python);
}

}  // namespace densefold::cli

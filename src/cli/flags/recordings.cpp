#include "cli/flags/recordings.hpp"

#include <iostream>

#include "base/text.hpp"
#include "base/wording.hpp"

namespace densefold::cli {

flag files_flag(recording_input& input, std::vector<std::filesystem::path>& paths,
                std::string_view note) {
  flag files = input.file_flag();
  files.help.append(". ").append(note);
  files.is_repeated = true;
  files.set = [&input, &paths, set_path = files.set](std::string_view text) {
    set_path(text);
    paths.push_back(input.path);
  };
  return files;
}

void for_each_recording(std::span<const std::filesystem::path> paths,
                        const std::function<void(std::size_t number)>& use) {
  std::uint64_t num_failed = 0;
  for (std::size_t number = 0; number < paths.size(); ++number) {
    try {
      use(number);
    } catch (const error& failed) {
      ++num_failed;
      const std::string& name = paths[number].native();
      const bool is_named = detail::contains(failed.message().text, name);
      report_error(detail::compose(is_named ? "" : name + ": ", failed.message()));
    }
    std::cout.flush();
  }
  if (num_failed == 0) return;
  detail::fail<error>(num_failed, " of ", detail::counted(paths.size(), "recording"), " failed");
}

}  // namespace densefold::cli

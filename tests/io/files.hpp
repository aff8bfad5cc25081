#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace densefold::test {

template <class Word>
std::string bytes_of(const std::vector<Word>& words) {
  std::string bytes;
  for (const Word word : words) bytes.append(reinterpret_cast<const char*>(&word), sizeof(word));
  return bytes;
}

inline std::string evt2(const std::vector<std::uint32_t>& words) { return bytes_of(words); }
inline std::string evt3(const std::vector<std::uint16_t>& words) { return bytes_of(words); }

inline std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

/// What follows the header of a .npy file.
inline std::string npy_data(const std::string& file) {
  return file.substr(file.find('\n', 10) + 1);
}

inline ::testing::AssertionResult mentions(std::string_view text, std::string_view phrase) {
  if (text.find(phrase) != text.npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << '"' << phrase << "\" is not in: " << text;
}

/// A new folder, removed with this object.
class scratch_folder {
 public:
  scratch_folder() {
    std::string name = ::testing::TempDir() + "densefold-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    path_ = name;
  }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

  std::filesystem::path write(std::string_view name, std::string_view contents) const {
    std::ofstream(path_ / name, std::ios::binary) << contents;
    return path_ / name;
  }

  /// Sorted, with spaces between, hidden ones too.
  std::string listing() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
      names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    std::string joined;
    for (const std::string& name : names) joined.append(joined.empty() ? "" : " ").append(name);
    return joined;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace densefold::test

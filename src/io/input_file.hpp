#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace densefold::detail {

/// A file or pipe, read once from start to end, a block at a time.
class input_file {
 public:
  static constexpr std::size_t block_bytes = std::size_t{128} << 10;

  explicit input_file(const std::filesystem::path& path);

  /// The next bytes: at least `wanted` of them, up to `block_bytes`, unless the file ends sooner.
  /// They are valid until the next `peek`.
  std::string_view peek(std::size_t wanted = block_bytes);
  /// Moves past bytes that `peek` has shown.
  void consume(std::size_t size) { begin_ += size; }

  const std::string& name() const { return name_; }
  /// Unset for a pipe.
  std::optional<std::uint64_t> size_bytes() const { return size_bytes_; }

 private:
  struct closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  [[noreturn]] void fail_to_read() const;

  std::string name_;
  std::vector<char> buffer_;
  std::unique_ptr<std::FILE, closer> file_;
  std::optional<std::uint64_t> size_bytes_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace densefold::detail

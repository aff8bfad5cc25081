#pragma once

#include <array>
#include <string>
#include <string_view>

namespace densefold::cli::bench {

/// Text that can be copied as bytes, to another process. What does not fit is left out.
class fixed_text {
 public:
  fixed_text() = default;
  explicit fixed_text(std::string_view text) { text.copy(chars_.data(), chars_.size() - 1); }

  std::string str() const { return chars_.data(); }

 private:
  std::array<char, 1024> chars_{};
};

}  // namespace densefold::cli::bench

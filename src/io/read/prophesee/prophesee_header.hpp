#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "io/read/input_file.hpp"

namespace densefold::detail {

/// The lines "% key value" that begin Prophesee's files.
class prophesee_header {
 public:
  /// Consumes the lines, if there are any, and leaves `file` at the first byte of data.
  explicit prophesee_header(input_file& file);

  /// Keys are in lower case.
  bool has(std::string_view key) const { return values_.contains(key); }
  /// Empty if the key is absent.
  std::string_view operator[](std::string_view key) const;

  bool empty() const { return values_.empty() && !is_cut_; }
  /// Whether the file ended inside a line.
  bool is_cut() const { return is_cut_; }

 private:
  std::map<std::string, std::string, std::less<>> values_;
  bool is_cut_ = false;
};

}  // namespace densefold::detail

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/hdf5/file.hpp"

namespace densefold::detail {

/// A group or a dataset of a file that is being read. Calls are made under an `hdf5_lock`.
class hdf5_node {
 public:
  /// The root group.
  explicit hdf5_node(const hdf5_file& file);

  const hdf5_file& file() const { return *file_; }
  hid_t id() const { return *id_; }
  /// As in "/events/t". That of the root is empty.
  const std::string& path() const { return path_; }
  std::string_view name() const { return std::string_view(path_).substr(path_.rfind('/') + 1); }
  bool is_group() const { return H5Iget_type(id()) == H5I_GROUP; }
  bool is_dataset() const { return H5Iget_type(id()) == H5I_DATASET; }

  /// What is at `path` below this, in this file.
  std::optional<hdf5_node> find(std::string_view path) const;
  /// Not for the root.
  hdf5_node parent() const;
  /// Of what a group holds, in alphabetical order.
  std::vector<std::string> names() const;

  /// Empty if there is no such attribute, or it is not one string.
  std::string text(const char* attribute) const;
  /// Nothing if there is no such attribute, and empty unless it is a few whole numbers.
  std::optional<std::vector<std::int64_t>> integers(const char* attribute) const;
  /// The value of a dataset with no dimensions. Empty unless it is a whole number.
  std::vector<std::int64_t> scalar() const;

 private:
  hdf5_node(const hdf5_file& file, hid_t group, const std::string& name, std::string path);

  const hdf5_file* file_;
  std::shared_ptr<const hdf5_id> id_;
  std::string path_;
};

}  // namespace densefold::detail

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/read/hdf5/filters.hpp"
#include "io/read/hdf5/format/chunk_index.hpp"
#include "io/read/hdf5/format/object_header.hpp"

namespace densefold::detail {

/// A group or a dataset of a file that is being read. The nodes of one file are for one thread.
class hdf5_node {
 public:
  /// The root group. `file` must outlive all nodes. Throws `data_error` if the root is no group.
  explicit hdf5_node(const hdf5_file& file);

  const hdf5_file& file() const { return *file_; }
  const object_header& header() const { return object_->header; }
  /// As in "/events/t". That of the root is empty.
  const std::string& path() const { return path_; }
  std::string_view name() const { return std::string_view(path_).substr(path_.rfind('/') + 1); }
  bool is_group() const;
  bool is_dataset() const { return header().has(message_type::layout); }

  /// What is at `path` below this. A link to another file on the way is a `data_error`.
  std::optional<hdf5_node> find(std::string_view path) const;
  /// Must not be called on the root.
  hdf5_node parent() const { return *parent_; }
  /// The names of a group's members, in alphabetical order.
  std::vector<std::string> names() const;
  /// Whether that name in this group is a link to another file.
  bool links_outside(std::string_view name) const;

  /// Empty if there is no such attribute, or it is not one string.
  std::string text(std::string_view attribute) const;
  /// Nothing if there is no such attribute, and empty unless it is a few whole numbers.
  std::optional<std::vector<std::int64_t>> integers(std::string_view attribute) const;

 private:
  /// Each part is read once, when it is first needed.
  struct object {
    object_header header;
    std::optional<link_table> links{};
    std::optional<attribute_table> attributes{};
  };

  object* object_at(std::uint64_t address) const;
  hdf5_node root() const;
  const link_table& links() const;
  std::optional<hdf5_node> follow(std::string_view path, unsigned& soft_links_left) const;
  std::optional<hdf5_node> child(std::string_view name, unsigned& soft_links_left) const;
  std::optional<hdf5_attribute> attribute_named(std::string_view name) const;

  const hdf5_file* file_;
  std::shared_ptr<std::map<std::uint64_t, object>> objects_;  ///< By address.
  object* object_;
  std::shared_ptr<const hdf5_node> parent_;
  std::string path_;
};

/// What a dataset holds, and how it is stored.
struct hdf5_dataset {
  /// The limit on a chunk, once it is decompressed.
  static constexpr std::uint64_t max_chunk_bytes = std::uint64_t{256} << 20;

  explicit hdf5_dataset(hdf5_node dataset);

  bool has_records() const { return type.category == hdf5_type::kind::record; }
  /// Throws `data_error` or `limit_error`, with the cause, unless its values can be read.
  void require_readable() const;
  /// The type of a field. Throws `data_error` unless that is a number.
  dtype number_type_of(const stored_field& field) const;
  /// The value of the elements that were never written.
  std::string fill_value() const;
  /// A chunk's bytes as they are stored. Nothing if the file ends before they do.
  std::optional<std::string_view> read_stored(const stored_chunk& chunk, scratch_bytes& room) const;

  hdf5_node node;
  hdf5_type type;
  hdf5_space space;
  std::vector<chunk_filter> filters;
  std::optional<chunk_index> chunks;
  /// Where in the file the elements begin, if they are not chunked, and were written.
  std::optional<std::uint64_t> contiguous_offset;
  bool is_external = false;
};

}  // namespace densefold::detail

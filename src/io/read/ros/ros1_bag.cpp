// ROS 1's bag, version 2.0. A record is a header of "name=value" fields and some data, each after
// its length.

#include "io/read/formats.hpp"
#include "io/read/ros/record_file.hpp"

namespace densefold::detail {
namespace {

/// The fields of a record's header, or of a connection's data.
class ros1_fields {
 public:
  explicit ros1_fields(std::string_view bytes) : bytes_(bytes) {}

  std::optional<std::string_view> find(std::string_view name) const {
    for (field_cursor all(bytes_); !all.rest().empty();) {
      const std::string_view field = all.counted_bytes();
      if (field.starts_with(name) && field.substr(name.size()).starts_with('=')) {
        return field.substr(name.size() + 1);
      }
    }
    return std::nullopt;
  }

  std::string_view text(std::string_view name) const {
    if (const std::optional<std::string_view> value = find(name)) return *value;
    throw malformed_bytes(concat("a record lacks the field ", name));
  }

  template <class T>
  T number(std::string_view name) const {
    return field_cursor(text(name)).number<T>();
  }

 private:
  std::string_view bytes_;
};

class ros1_bag final : public record_file {
 public:
  ros1_bag(input_file& file, unsigned threads) : record_file(file, threads) {
    const std::string start = bytes_at(header_offset, max_head_bytes);
    std::uint64_t index_offset = 0;
    std::size_t num_connections = 0, num_chunks = 0;
    try {
      const std::optional<record> first = parse_head(start);
      if (!first) fail_in_cut_header(file);
      const ros1_fields fields = fields_in(start);
      if (fields.find("encryptor")) refuse(file, "an encrypted ROS bag");
      index_offset = fields.number<std::uint64_t>("index_pos");
      num_connections = fields.number<std::uint32_t>("conn_count");
      num_chunks = fields.number<std::uint32_t>("chunk_count");
      data_begin_ = header_offset + first->head_bytes + first->body_bytes;
    } catch (const malformed_bytes& damage) {
      fail_as_damaged(file, header_offset, damage.what());
    }

    is_unfinished_ = index_offset < data_begin_ || index_offset > size_bytes_;
    if (!is_unfinished_) data_end_ = index_offset;
    if (!is_unfinished_ && read_index() && channels_.size() == num_connections &&
        indexed_.size() == num_chunks) {
      return;
    }
    warnings_.emplace_back(index_offset == 0 ? "the bag was not closed, so its end may be missing"
                           : is_unfinished_  ? "the file was cut short"
                                             : "the bag's index is cut short or damaged");
    do_without_index();
  }

  std::string_view format() const override { return "rosbag"; }

 private:
  static constexpr std::size_t header_offset = ros1_bag_signature.size();
  enum opcode : std::uint8_t { message_data = 2, chunk = 5, chunk_info = 6, connection = 7 };

  static ros1_fields fields_in(std::string_view head) {
    return ros1_fields(field_cursor(head).counted_bytes());
  }

  std::optional<record> parse_head(std::string_view bytes) const override {
    if (bytes.size() < 4) return std::nullopt;
    const std::uint64_t head_bytes = 8 + std::uint64_t{load_little<std::uint32_t>(bytes.data())};
    if (head_bytes > max_head_bytes) throw malformed_bytes("a record's header has over 64 KiB");
    if (bytes.size() < head_bytes) return std::nullopt;
    record head{.head_bytes = head_bytes,
                .body_bytes = load_little<std::uint32_t>(&bytes[head_bytes - 4])};
    const ros1_fields fields = fields_in(bytes);
    const auto operation = fields.number<std::uint8_t>("op");
    if (operation < message_data || operation > connection) {
      throw malformed_bytes("a record is of an unknown kind");
    }
    if (operation == connection) head.kind = record::role::definition;
    if (operation == message_data) {
      head.kind = record::role::message;
      head.channel = fields.number<std::uint32_t>("conn");
    } else if (operation == chunk) {
      head.kind = record::role::chunk;
      head.plain_bytes = fields.number<std::uint32_t>("size");
      const std::string_view compression = fields.text("compression");
      if (compression == "bz2") head.compression = codec::bzip2;
      if (compression == "lz4") head.compression = codec::lz4;
      if (compression != "none" && !head.compression) {
        refuse(file_, "a ROS bag with the compression " + excerpt(compression));
      }
    }
    return head;
  }

  void define(std::string_view head, std::string_view body) override {
    const ros1_fields fields = fields_in(head);
    channels_[fields.number<std::uint32_t>("conn")] = {std::string(fields.text("topic")),
                                                       std::string(ros1_fields(body).text("type"))};
  }

  /// The connections, and then a summary of each chunk. Returns whether they are sound.
  bool read_index() try {
    const auto take = [&](const record& each, std::string_view head, std::string_view body) {
      if (each.kind == record::role::definition) return define(head, body);
      const ros1_fields fields = fields_in(head);
      if (fields.number<std::uint8_t>("op") != chunk_info) throw malformed_bytes("not an index");
      field_cursor start(fields.text("start_time"));
      const std::int64_t seconds = start.number<std::uint32_t>();
      indexed_chunk& known = indexed_.emplace_back();
      known.entry = {fields.number<std::int64_t>("chunk_pos"),
                     seconds * 1'000'000 + start.number<std::uint32_t>() / 1000};
      for (field_cursor counts(body); !counts.rest().empty(); counts.number<std::uint32_t>()) {
        known.channels.push_back(counts.number<std::uint32_t>());
      }
    };
    return each_record(bytes_at(data_end_, UINT64_MAX), take) && sort_and_check_index();
  } catch (const malformed_bytes&) {
    return false;
  }
};

}  // namespace

std::unique_ptr<bag_file> open_ros1_bag(input_file& file, unsigned threads) {
  return std::make_unique<ros1_bag>(file, threads);
}

}  // namespace densefold::detail

// MCAP. A record is an opcode, a length of 64 bits, and its fields. The footer points to a summary,
// which repeats the channels and lists the chunks.

#include <libdeflate.h>

#include <algorithm>

#include "io/read/formats.hpp"
#include "io/read/ros/record_file.hpp"

namespace densefold::detail {
namespace {

class mcap_file final : public record_file {
 public:
  mcap_file(input_file& file, unsigned threads) : record_file(file, threads) {
    data_begin_ = magic.size();
    constexpr std::size_t ending_bytes = prefix_bytes + 20 + magic.size();
    const std::uint64_t footer_offset = size_bytes_ - std::min(size_bytes_, ending_bytes);
    const std::string ending = bytes_at(footer_offset, ending_bytes);
    is_unfinished_ = footer_offset == 0 || ending[0] != footer || !ending.ends_with(magic);
    if (is_unfinished_) {
      warnings_.emplace_back("the file was cut short, or not closed, so its end may be missing");
    } else {
      data_end_ = footer_offset;
      if (read_summary(ending)) return;
    }
    do_without_index();
  }

  std::string_view format() const override { return "mcap"; }

 private:
  static constexpr std::string_view magic = mcap_signature;
  static constexpr std::size_t prefix_bytes = 9;
  enum opcode : std::uint8_t {
    footer = 0x02,
    schema = 0x03,
    channel = 0x04,
    message_data = 0x05,
    chunk = 0x06,
    chunk_index = 0x08,
    data_end = 0x0F,
  };

  std::optional<record> parse_head(std::string_view bytes) const override {
    if (bytes.size() < prefix_bytes) return std::nullopt;
    const auto length = load_little<std::uint64_t>(&bytes[1]);
    record head{.head_bytes = prefix_bytes, .body_bytes = length};
    const std::string_view fields = bytes.substr(prefix_bytes);
    std::size_t used = 0;
    switch (static_cast<std::uint8_t>(bytes[0])) {
      case 0: throw malformed_bytes("a record is of an unknown kind");
      case schema:
      case channel: head.kind = record::role::definition; break;
      case footer:
      case data_end: head.kind = record::role::end_of_data; break;
      case message_data:
        used = 22;  // The channel, a sequence number and two times.
        if (fields.size() < used) return std::nullopt;
        head.kind = record::role::message;
        head.channel = load_little<std::uint16_t>(fields.data());
        break;
      case chunk: used = parse_chunk(fields, length, head); break;
      default: break;
    }
    if (used > fields.size()) return std::nullopt;
    if (used > length) throw malformed_bytes("a record is too short for its fields");
    head.head_bytes += used;
    head.body_bytes -= used;
    return head;
  }

  /// Returns how many bytes come before the records, which may be more than `fields` has.
  std::size_t parse_chunk(std::string_view fields, std::uint64_t length, record& head) const {
    constexpr std::size_t fixed_bytes = 40, longest_name = 64;
    if (fields.size() < fixed_bytes) return fixed_bytes;
    const std::size_t name_bytes = load_little<std::uint32_t>(&fields[28]);
    if (name_bytes > longest_name) throw malformed_bytes("a chunk has no name of a compression");
    const std::size_t used = fixed_bytes + name_bytes;
    if (fields.size() < used) return used;

    field_cursor cursor(fields.substr(16));
    head.kind = record::role::chunk;
    head.plain_bytes = cursor.number<std::uint64_t>();
    head.crc = cursor.number<std::uint32_t>();
    const std::string_view compression = cursor.counted_bytes();
    if (compression == "lz4") head.compression = codec::lz4;
    if (compression == "zstd") head.compression = codec::zstd;
    if (!compression.empty() && !head.compression) {
      refuse(file_, "MCAP with the compression " + excerpt(compression));
    }
    if (cursor.number<std::uint64_t>() != length - used) {
      throw malformed_bytes("a chunk gives two different sizes");
    }
    return used;
  }

  void define(std::string_view head, std::string_view body) override {
    field_cursor fields(body);
    const auto id = fields.number<std::uint16_t>();
    if (head[0] == schema) {
      types_[id] = fields.counted_bytes();
      return;
    }
    const auto schema_id = fields.number<std::uint16_t>();
    if (schema_id != 0 && !types_.contains(schema_id)) {
      throw malformed_bytes("a channel has an unknown schema");
    }
    const std::string topic(fields.counted_bytes());
    channels_[id] = {topic, types_[schema_id], serialization_named(fields.counted_bytes())};
  }

  /// Returns whether the file has a summary that is sound and lists the channels.
  bool read_summary(std::string_view ending) try {
    const auto offset = load_little<std::uint64_t>(&ending[prefix_bytes]);
    const auto crc = load_little<std::uint32_t>(&ending[prefix_bytes + 16]);
    if (offset < data_begin_ || offset > data_end_) return false;
    const std::string summary = bytes_at(offset, data_end_ - offset);
    const std::uint32_t so_far = libdeflate_crc32(0, summary.data(), summary.size());
    if (crc != 0 && crc != libdeflate_crc32(so_far, ending.data(), prefix_bytes + 16)) return false;

    // A channel may come before its schema.
    for (const opcode wanted : {schema, channel, chunk_index}) {
      const auto take = [&](const record&, std::string_view head, std::string_view body) {
        if (head[0] != wanted) return;
        if (wanted == chunk_index) return note_chunk(body);
        define(head, body);
      };
      if (!each_record(summary, take)) return false;
    }
    return !channels_.empty() && sort_and_check_index();
  } catch (const malformed_bytes&) {
    return false;
  }

  void note_chunk(std::string_view body) {
    field_cursor fields(body);
    const auto start_ns = fields.number<std::uint64_t>();
    fields.number<std::uint64_t>();  // The time of its last message.
    indexed_chunk& known = indexed_.emplace_back();
    known.entry = {fields.number<std::int64_t>(), static_cast<std::int64_t>(start_ns / 1000)};
    fields.number<std::uint64_t>();  // Its length.
    for (field_cursor offsets(fields.counted_bytes()); !offsets.rest().empty(); offsets.bytes(8)) {
      known.channels.push_back(offsets.number<std::uint16_t>());
    }
  }

  std::map<std::uint16_t, std::string> types_;  ///< By the id of their schema.
};

}  // namespace

std::unique_ptr<bag_file> open_mcap(input_file& file, unsigned threads) {
  return std::make_unique<mcap_file>(file, threads);
}

}  // namespace densefold::detail

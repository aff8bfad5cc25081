#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "fuzz/bytes.hpp"

// AEDAT 4 and ZIP, spelled out from their definitions. Compressed frames hold plain blocks.
namespace densefold::test {

inline std::string size32(std::size_t size) { return words32({static_cast<std::uint32_t>(size)}); }
inline std::string size16(std::size_t size) { return size32(size).substr(0, 2); }
inline std::string word64(std::int64_t value) { return little_endian({value}); }

/// A FlatBuffers table of up to six fields, after the 16 bytes that list them.
inline std::string flat_table(const std::vector<std::string>& fields) {
  std::string places, table = size32(16);
  for (const std::string& field : fields) {
    places += size16(table.size());
    table += field;
  }
  places.resize(12);
  return size16(16) + size16(table.size()) + places + table;
}

/// With its length in front. The root has `fields`, and then a vector.
inline std::string flat_buffer(const std::string& identifier, std::vector<std::string> fields,
                               std::size_t count, const std::string& items) {
  fields.push_back(size32(4));
  const std::string buffer = size32(24) + identifier + flat_table(fields) + size32(count) + items;
  return size32(buffer.size()) + buffer;
}

inline std::string flat_tables(const std::string& identifier,
                               const std::vector<std::vector<std::string>>& rows) {
  std::string offsets, tables;
  for (const std::vector<std::string>& fields : rows) {
    offsets += size32(4 * rows.size() - offsets.size() + tables.size() + 16);
    tables += flat_table(fields);
  }
  return flat_buffer(identifier, {}, rows.size(), offsets + tables);
}

/// From (t, x, y, p).
inline std::string aedat4_events(const std::vector<std::array<std::int64_t, 4>>& events) {
  std::string records;
  for (const auto& [t, x, y, p] : events) records += word64(t) + size16(x) + size16(y) + size32(p);
  return flat_buffer("EVTS", {}, events.size(), records);
}

/// From (t, kind).
inline std::string aedat4_triggers(const std::vector<std::array<std::int64_t, 2>>& triggers) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(triggers.size());
  for (const auto& [t, kind] : triggers) rows.push_back({word64(t), size32(kind)});
  return flat_tables("TRIG", rows);
}

inline std::string aedat4_stream(int id, const std::string& type, const std::string& camera = "A",
                                 int width = 346) {
  const auto attribute = [](const std::string& key, const std::string& value) {
    return "<attr key=\"" + key + "\">" + value + "</attr>";
  };
  return "<node name=\"" + std::to_string(id) + "\">" + attribute("typeIdentifier", type) +
         "<node name=\"info\">" + attribute("sizeX", std::to_string(width)) +
         attribute("sizeY", "260") + attribute("source", camera) + "</node></node>";
}

struct aedat4_file {
  enum codec : std::uint8_t { none = 0, lz4 = 1, zstd = 3 };

  aedat4_file& add(int stream, const std::string& buffer) {
    const std::string payload = compressed(buffer);
    packets += size32(stream) + size32(payload.size()) + payload;
    return *this;
  }

  /// So far, without a table.
  std::size_t size() const { return start(-1).size() + packets.size(); }
  std::string without_table() const { return start(-1) + packets; }
  std::string with_table() const {
    return start(static_cast<std::int64_t>(size())) + packets + compressed(flat_tables("FTAB", {}));
  }

  std::string start(std::int64_t table_offset) const {
    const std::string xml = "<dv><node name=\"outInfo\">" + streams + "</node></dv>";
    return "#!AER-DAT4.0\r\n" +
           flat_buffer("IOHE", {size32(compression), word64(table_offset)}, xml.size(), xml + '\0');
  }

  std::string compressed(const std::string& bytes) const {
    if (compression == none) return bytes;
    constexpr std::size_t block_bytes = 1 << 16;
    std::string frame = compression == lz4 ? bytes8({0x04, 0x22, 0x4D, 0x18, 0x40, 0x40, 0xC0})
                                           : bytes8({0x28, 0xB5, 0x2F, 0xFD, 0, 0x40});
    for (std::size_t at = 0; at < bytes.size(); at += block_bytes) {
      const std::string block = bytes.substr(at, block_bytes);
      const std::size_t is_last = at + block.size() == bytes.size() ? 1 : 0;
      frame += compression == lz4 ? size32(block.size() | 1U << 31)
                                  : size32(block.size() << 3 | is_last).substr(0, 3);
      frame += block;
    }
    return compression == lz4 ? frame + size32(0) : frame;
  }

  codec compression = none;
  std::string streams =
      aedat4_stream(0, "EVTS") + aedat4_stream(1, "FRME") + aedat4_stream(3, "TRIG");
  std::string packets{};
};

inline aedat4_file small_aedat4(aedat4_file::codec compression) {
  return aedat4_file{compression}
      .add(0, aedat4_events({{5, 1, 2, 1}, {6, 3, 4, 0}}))
      .add(1, "a frame of an unfamiliar kind")
      .add(3, aedat4_triggers({{6, 1}, {7, 8}, {8, 5}}))
      .add(0, aedat4_events({{9, 345, 259, 1}}));
}

inline std::uint32_t crc32_of(const std::string& bytes) {
  std::uint32_t crc = UINT32_MAX;
  for (const char byte : bytes) {
    crc ^= static_cast<std::uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xEDB88320;
  }
  return ~crc;
}

/// From names and contents. The second kind is deflated, has members under 64 KiB, and gives
/// their sizes in ZIP64's fields.
inline std::string zip_file(const std::vector<std::pair<std::string, std::string>>& members,
                            bool is_deflated_zip64 = false) {
  std::string archive, directory;
  for (const auto& [name, contents] : members) {
    std::string stored = contents, extra, sizes = size32(contents.size()) + size32(contents.size());
    if (is_deflated_zip64) {
      stored.insert(0, "\x01" + size16(contents.size()) + size16(~contents.size()));
      extra =
          size16(1) + size16(16) + little_endian<std::uint64_t>({contents.size(), stored.size()});
      sizes = word64(-1);
    }
    const std::string common = size16(45) + size16(0) + size16(is_deflated_zip64 ? 8 : 0) +
                               size32(0x21 << 16) + size32(crc32_of(contents)) + sizes +
                               size16(name.size()) + size16(extra.size());
    directory.append("PK\x01\x02" + size16(45)).append(common).append(10, '\0');
    directory.append(size32(archive.size())).append(name).append(extra);
    archive.append("PK\x03\x04").append(common).append(name).append(extra).append(stored);
  }
  return archive + directory + "PK\x05\x06" + size32(0) + size16(members.size()) +
         size16(members.size()) + size32(directory.size()) + size32(archive.size()) + size16(0);
}

}  // namespace densefold::test

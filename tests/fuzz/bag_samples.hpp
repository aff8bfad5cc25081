#pragma once

#include <string>

#include "fuzz/container_samples.hpp"

// ROS 1's bag, MCAP and MATLAB 5, spelled out from their definitions.
namespace densefold::test {

inline std::string with_size(const std::string& bytes) { return size32(bytes.size()) + bytes; }

/// dvs_msgs/EventArray for ROS 1, with two events in second 1.
inline std::string ros1_event_array() {
  return words32({0, 1, 0}) + with_size("a") + words32({260, 346, 2}) +
         words32({0x00020001, 1, 5000}) + '\1' + words32({0x00040003, 1, 9999}) + '\0';
}

inline std::string small_ros1_bag() {
  const auto record = [](char op, const std::vector<std::string>& fields, const std::string& data) {
    std::string header = with_size(std::string("op=") + op);
    for (const std::string& field : fields) header += with_size(field);
    return with_size(header) + with_size(data);
  };
  const std::string connection =
      record(7, {"conn=" + size32(0), "topic=/events"}, with_size("type=dvs_msgs/EventArray"));
  const std::string records = connection + record(2, {"conn=" + size32(0)}, ros1_event_array());
  const std::string chunk = record(5, {"compression=lz4", "size=" + size32(records.size())},
                                   aedat4_file{aedat4_file::lz4}.compressed(records));
  const auto start = [&](std::size_t index_offset) {
    return "#ROSBAG V2.0\n" + record(3,
                                     {"index_pos=" + size32(index_offset) + size32(0),
                                      "conn_count=" + size32(1), "chunk_count=" + size32(1)},
                                     "");
  };
  const std::size_t chunk_offset = start(0).size();
  return start(chunk_offset + chunk.size()) + chunk + connection +
         record(6, {"chunk_pos=" + size32(chunk_offset) + size32(0), "start_time=" + word64(1)},
                words32({0, 1}));
}

/// With a chunk, then a message outside any, and no summary.
inline std::string small_mcap() {
  const auto record = [](char op, const std::string& body) {
    return op + size32(body.size()) + size32(0) + body;
  };
  const std::string message = record(5, size16(1) + std::string(20, '\0') + ros1_event_array());
  const std::string records =
      record(3, size16(1) + with_size("dvs_msgs/EventArray") + with_size("ros1msg") + size32(0)) +
      record(4, size16(1) + size16(1) + with_size("/events") + with_size("ros1") + size32(0)) +
      message;
  const std::string magic = "\x89MCAP0\r\n", size = size32(records.size()) + size32(0);
  return magic + record(6, std::string(16, '\0') + size + size32(0) + size32(0) + size + records) +
         message + record(0x0F, size32(0)) + record(2, std::string(20, '\0')) + magic;
}

/// The struct TD, with two events.
inline std::string small_mat5() {
  const auto element = [](std::uint32_t type, const std::string& bytes) {
    return size32(type) + with_size(bytes) + std::string(-bytes.size() % 8, '\0');
  };
  const auto array = [&](std::uint32_t kind, std::uint32_t rows, const std::string& name,
                         const std::string& contents) {
    return element(14, element(6, words32({kind, 0})) + element(5, words32({rows, 1})) +
                           element(1, name) + contents);
  };
  const auto column = [&](std::uint32_t first, std::uint32_t second) {
    return array(6, 2, "", element(6, words32({first, second})));
  };
  std::string header = "MATLAB 5.0 MAT-file";
  header.resize(124);
  return header + bytes8({0, 1, 'I', 'M'}) +
         array(2, 1, "TD",
               words32({0x00040005, 2}) + element(1, bytes8({'x', 0, 'y', 0, 'p', 0, 't', 0})) +
                   column(1, 3) + column(2, 4) + column(1, 0) + column(5000, 9000));
}

}  // namespace densefold::test

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "densefold/error.hpp"
#include "io/read/input_file.hpp"

// The three containers of ROS messages, behind one interface: ROS 1's bag, MCAP and SQLite.
namespace densefold::detail {

enum class serialization : std::uint8_t { ros1, cdr, other };

inline serialization serialization_named(std::string_view name) {
  if (name == "ros1") return serialization::ros1;
  return name == "cdr" ? serialization::cdr : serialization::other;
}

/// What ROS 1 calls a connection, and ROS 2's database a topic. Several may share a topic.
struct bag_channel {
  std::string topic;
  std::string type;  ///< As in "dvs_msgs/EventArray" or "dvs_msgs/msg/EventArray".
  detail::serialization serialization = serialization::ros1;
  bool is_selected = false;
};

struct bag_message {
  const bag_channel* channel;
  std::string_view bytes;
};

/// The unit of reading: a chunk of the container, or a message that is in none.
struct bag_chunk {
  std::int64_t place = 0;             ///< For `seek`: a byte offset, or a row's id.
  std::vector<bag_message> messages;  ///< Those of the selected channels. There may be none.
  // Roughly where in the file it lies, for showing progress.
  std::uint64_t begin_offset = 0;
  std::uint64_t end_offset = 0;
};

/// What a container's own index says of a chunk.
struct bag_index_entry {
  std::int64_t place;
  std::int64_t logged_us;  ///< When the recorder got the first message, by its own clock.
};

/// One file of a bag.
class bag_file {
 public:
  static constexpr std::int64_t first_place = 0;
  /// The limit on a chunk and on a message, once they are decompressed.
  static constexpr std::size_t max_chunk_bytes = std::size_t{1} << 30;

  bag_file() = default;
  bag_file(const bag_file&) = delete;
  bag_file& operator=(const bag_file&) = delete;
  virtual ~bag_file() = default;

  virtual std::string_view format() const = 0;
  const std::map<std::int64_t, bag_channel>& channels() const { return channels_; }
  const std::vector<message>& warnings() const { return warnings_; }

  /// Chooses the channels whose messages are read, and goes to the start.
  virtual void select(const std::function<bool(const bag_channel&)>& is_wanted) {
    for (auto& [id, channel] : channels_) channel.is_selected = is_wanted(channel);
    seek(first_place);
  }
  /// False at the end. The messages are valid until the next call.
  virtual bool next(bag_chunk& chunk) = 0;
  /// Where `next` goes on.
  virtual std::int64_t place() const = 0;
  virtual void seek(std::int64_t place) = 0;
  /// An entry for each chunk that `next` would give. Empty if the file has no whole index.
  virtual std::vector<bag_index_entry> index() = 0;

 protected:
  std::map<std::int64_t, bag_channel> channels_;  ///< By id.
  std::vector<message> warnings_;
};

// The file is no pipe, and must outlive the result.
std::unique_ptr<bag_file> open_ros1_bag(input_file& file, unsigned threads);
std::unique_ptr<bag_file> open_mcap(input_file& file, unsigned threads);
std::unique_ptr<bag_file> open_db3(input_file& file);

}  // namespace densefold::detail

#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "densefold/io/reader.hpp"
#include "io/read/compressed/decompressor.hpp"
#include "io/read/ros/bag_file.hpp"
#include "io/read/ros/field_cursor.hpp"
#include "io/read/ros/messages.hpp"

namespace densefold::detail {

/// A place between two chunks of a bag.
struct topic_place {
  std::size_t part = 0;
  std::int64_t in_part = bag_file::first_place;
  std::uint64_t num_chunks = 0;  ///< Before it, in all parts.
};

struct logged_place {
  topic_place place;
  std::int64_t logged_us;
};

/// One camera's messages, from all the files of a bag.
class topic_reader {
 public:
  /// Chooses the topic by the option `stream`. `bag` is a file or a folder, and must outlive it.
  topic_reader(input_file& bag, const io::open_options& options);

  std::string_view format() const { return part_.file->format(); }
  // These two are those of the first message.
  bool is_evt3() const { return chosen_.kind == event_message::encoding::evt3; }
  std::optional<events::sensor_size> sensor() const { return chosen_.sensor; }
  bool has_trigger_topics() const { return !trigger_topics_.empty(); }
  /// Whether a file has to be decompressed whole.
  bool is_one_piece() const;
  std::vector<message> warnings() const;

  /// Calls `use(message)` with the first message that is not used up, and returns its result, which
  /// is a number. Triggers on the way go to `triggers`. Returns 0 at the end of a chunk.
  template <class Use>
  std::size_t take_from_chunk(const Use& use) try {
    return reach_message() ? use(message_) : 0;
  } catch (const malformed_bytes& damage) {
    fail_in_message(damage);
  }
  /// Whether all of the current chunk has been taken.
  bool is_between_chunks() const {
    return message_.is_used_up() && next_message_ == chunk_.messages.size();
  }
  /// False at the end of the bag.
  bool next_chunk();
  /// Sets the position of the bag's file to show how much has been taken.
  void show_progress();

  /// Only between chunks.
  topic_place place() const;
  void seek(const topic_place& place);
  /// Every chunk, by the containers' own indexes. Empty if one lacks it. It goes to the start.
  std::vector<logged_place> index();

  std::vector<events::trigger> triggers;

 private:
  struct open_part {
    std::size_t number = 0;
    std::unique_ptr<input_file> input;  ///< Null if the bag is one file.
    std::unique_ptr<bag_file> file;
  };

  struct known_topic {
    std::string name;
    event_message::encoding kind{};
    std::optional<events::sensor_size> sensor{};
  };

  const input_file& part_input() const { return part_.input ? *part_.input : bag_; }
  void open(std::size_t number);
  void choose_topic(std::string_view stream);
  void add_topics_of_part(std::vector<known_topic>& topics);
  void select_chosen();
  bool reach_message();
  std::string_view without_compression(std::string_view message);
  [[noreturn]] void fail_in_message(const malformed_bytes& damage) const;

  input_file& bag_;
  unsigned threads_;
  std::size_t num_parts_ = std::max<std::size_t>(bag_.parts().size(), 1);
  open_part part_;
  known_topic chosen_;
  std::vector<std::string> trigger_topics_;

  bag_chunk chunk_;
  std::uint64_t num_chunks_ = 0;
  std::size_t next_message_ = 0;
  bool has_ended_ = false;
  event_message message_;
  std::unique_ptr<frame_decompressor> decompressor_;
  std::string decompressed_;

  std::vector<message> warnings_;
  std::map<std::size_t, std::vector<message>> warnings_of_parts_;
  std::optional<std::uint64_t> last_sequence_;
  std::uint64_t num_gaps_ = 0;
};

}  // namespace densefold::detail

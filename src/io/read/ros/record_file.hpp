#pragma once

#include <exception>
#include <optional>

#include "io/read/compressed/batch_decompressor.hpp"
#include "io/read/ros/bag_file.hpp"
#include "io/read/ros/field_cursor.hpp"

namespace densefold::detail {

/// What ROS 1's bag and MCAP have in common: a sequence of records, some of which are chunks with
/// records inside, and an index at the end. The records are read in order. The index only tells
/// which chunks can be passed over, so a file that has lost it still gives all its messages.
class record_file : public bag_file {
 public:
  void select(const std::function<bool(const bag_channel&)>& is_wanted) final;
  bool next(bag_chunk& chunk) final;
  std::int64_t place() const final;
  void seek(std::int64_t place) final;
  std::vector<bag_index_entry> index() final;

 protected:
  /// What the head of a record says. Its body follows the head.
  struct record {
    enum class role : std::uint8_t { message, chunk, definition, end_of_data, other };

    role kind = role::other;
    std::uint64_t head_bytes = 0;
    std::uint64_t body_bytes = 0;
    std::int64_t channel = 0;  ///< Of a message.
    // Of a chunk.
    std::optional<codec> compression{};
    std::uint64_t plain_bytes = 0;
    std::uint32_t crc = 0;  ///< Of the plain bytes. 0 if it has none.
  };

  struct indexed_chunk {
    std::int64_t place() const { return entry.place; }

    bag_index_entry entry;
    std::vector<std::int64_t> channels;  ///< Empty if the index does not tell.
  };

  /// A record's head may have this many bytes.
  static constexpr std::size_t max_head_bytes = std::size_t{64} << 10;

  record_file(input_file& file, unsigned threads) : file_(file), decompressor_(threads) {}

  /// Nothing if `bytes` end inside the head. Both throw `malformed_bytes`.
  virtual std::optional<record> parse_head(std::string_view bytes) const = 0;
  /// Takes note of a channel, or of something that a channel refers to.
  virtual void define(std::string_view head, std::string_view body) = 0;

  /// Calls `use(record, head, body)` for each record. Returns false if the last is not whole.
  bool each_record(
      std::string_view records,
      const std::function<void(const record&, std::string_view, std::string_view)>& use) const;
  /// `size` bytes, or fewer if the file ends. Throws `malformed_bytes` past `max_chunk_bytes`.
  std::string bytes_at(std::uint64_t offset, std::uint64_t size) const;
  /// Sorts `indexed_`. Returns whether its chunks are distinct, lie within the data, and have known
  /// channels.
  bool sort_and_check_index();
  /// Finds the channels of a file whose index cannot be used, by reading all of it.
  void do_without_index();

  input_file& file_;
  std::uint64_t size_bytes_ = file_.size_bytes().value_or(0);
  std::uint64_t data_begin_ = 0;
  std::uint64_t data_end_ = size_bytes_;
  bool is_unfinished_ = false;          ///< It was cut short, or its writer did not close it.
  std::vector<indexed_chunk> indexed_;  ///< By place.

 private:
  /// A record that `next` gives as a chunk. Its buffers are reused for later ones.
  struct loaded_record {
    std::uint64_t offset = 0;
    std::uint64_t end_offset = 0;
    record head;
    bool is_cut = false;
    std::string stored;
    std::string output;
    std::string_view records;
    std::exception_ptr failure;  ///< Thrown when those before it have been given.
  };

  bool has_selected(const indexed_chunk& chunk) const;
  bool is_needed(const record& next, std::uint64_t offset) const;
  bool load_batch();
  bool load(loaded_record& next);
  void unpack(loaded_record& chunk, std::size_t thread);

  bool is_finding_channels_ = false;
  std::uint64_t offset_ = 0;  ///< Of the first record after the batch.
  std::vector<loaded_record> batch_;
  std::size_t batch_size_ = 0;
  std::size_t next_ = 0;
  std::size_t num_given_ = 0;  ///< Since the last seek.
  batch_decompressor decompressor_;
};

}  // namespace densefold::detail

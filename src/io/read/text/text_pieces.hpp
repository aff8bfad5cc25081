#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/thread_pool.hpp"
#include "io/read/text/text_rows.hpp"

namespace densefold::detail {

/// Parses a text file ahead on several threads, each taking a piece of whole lines. Anything
/// unusual, such as an error or the end of the file, is left to the sequential reader, which knows
/// the line numbers.
class parallel_text_reader {
 public:
  struct piece {
    explicit piece(text_row_reader reader) : rows(std::move(reader)) {}

    text_row_reader rows;  ///< Its counts are those of this piece alone.
    event_storage storage;
    event_block events;
    std::size_t size = 0;
    bool is_read = false;
    std::vector<char> text;
  };

  /// Both must outlive it.
  parallel_text_reader(const input_file& file, const text_layout& layout, unsigned threads)
      : file_(file), layout_(layout), threads_(threads) {}

  /// The piece that starts at `offset`, valid until the next call, or else null. The more
  /// consecutive calls there have been, the more is read ahead, so that a short slice stays cheap.
  const piece* starting_at(std::uint64_t offset);
  /// Drops what was read ahead, because the next call does not continue from the last.
  void forget();

 private:
  bool read_ahead(std::uint64_t offset);
  void read_piece(piece& out, std::uint64_t begin, bool begins_a_line) const noexcept;

  const input_file& file_;
  const text_layout& layout_;
  unsigned threads_;
  std::optional<thread_pool> pool_;  ///< Made on first use, since counting the CPUs reads files.
  std::vector<piece> pieces_;
  std::size_t num_ready_ = 0;
  std::size_t next_ = 0;
  std::size_t consecutive_calls_ = 0;
};

}  // namespace densefold::detail

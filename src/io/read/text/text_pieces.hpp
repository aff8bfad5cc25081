#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/thread_pool.hpp"
#include "io/read/text/text_rows.hpp"

namespace densefold::detail {

/// Has threads read a text file ahead, each a piece of whole lines. Whatever is unusual, such as an
/// error or the end of the file, is left to the one reader that knows its line numbers.
class text_pieces {
 public:
  struct piece {
    explicit piece(text_row_reader reader) : rows(std::move(reader)) {}

    text_row_reader rows;  ///< Its lines and strays are those of this piece alone.
    event_storage storage;
    event_block events;
    std::size_t size = 0;
    bool is_read = false;
    std::vector<char> text;
  };

  /// Both must outlive it.
  text_pieces(const input_file& file, const text_layout& layout, unsigned threads)
      : file_(file), layout_(layout), threads_(threads) {}

  /// The piece that starts at `offset`, valid until the next call, or else null. The further the
  /// calls have come in a row, the more is read ahead, so that a short slice stays cheap.
  const piece* starting_at(std::uint64_t offset);
  /// The next call is not in a row with the last.
  void forget();

 private:
  bool read_ahead(std::uint64_t offset);
  void read_piece(piece& out, std::uint64_t begin, bool begins_a_line) const noexcept;

  const input_file& file_;
  const text_layout& layout_;
  unsigned threads_;
  std::unique_ptr<thread_pool> pool_;
  std::vector<piece> pieces_;
  std::size_t num_ready_ = 0;
  std::size_t next_ = 0;
  std::size_t calls_in_a_row_ = 0;
};

}  // namespace densefold::detail

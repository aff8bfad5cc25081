#include "io/read/text/text_pieces.hpp"

#include <algorithm>
#include <exception>

#include "base/thread_pool.hpp"

namespace densefold::detail {
namespace {

/// How far a piece's last line may reach past its share of the file.
constexpr std::size_t text_overhang_bytes = 2048;
/// A row takes eight bytes or more, so a piece fits in a block.
constexpr std::size_t text_share_bytes = 8 * event_block::capacity - text_overhang_bytes;
constexpr std::size_t max_text_threads = 16;
constexpr std::size_t text_pieces_per_thread = 8;

}  // namespace

auto parallel_text_reader::starting_at(std::uint64_t offset) -> const piece* {
  ++consecutive_calls_;
  if (next_ == num_ready_ && !read_ahead(offset)) return nullptr;
  if (pieces_[next_].is_read) return &pieces_[next_++];
  forget();
  return nullptr;
}

void parallel_text_reader::forget() { next_ = num_ready_ = consecutive_calls_ = 0; }

bool parallel_text_reader::read_ahead(std::uint64_t offset) {
  const std::uint64_t size_bytes = std::max(file_.size_bytes().value_or(0), offset);
  const std::size_t useful =
      std::min(consecutive_calls_ / 2, (size_bytes - offset) / text_share_bytes);
  if (useful < 2) return false;
  if (!pool_) pool_.emplace(std::min<unsigned>(thread_count(threads_), max_text_threads));
  if (pool_->size() == 1) return false;
  const std::size_t count = std::min(useful, pool_->size() * text_pieces_per_thread);
  while (pieces_.size() < count) pieces_.emplace_back(text_row_reader(file_, layout_));
  pool_->run(count, count,
             [&](std::size_t i) { read_piece(pieces_[i], offset + i * text_share_bytes, i == 0); });
  next_ = 0;
  num_ready_ = count;
  return true;
}

/// A piece ends, and the next begins, after the first line feed at or past the end of its share.
void parallel_text_reader::read_piece(piece& out, std::uint64_t begin,
                                      bool begins_a_line) const noexcept try {
  out.is_read = false;
  out.text.resize(text_share_bytes + text_overhang_bytes);
  std::string_view text(out.text.data(), file_.read_at(begin, out.text));
  const std::size_t last_feed = text.find('\n', text_share_bytes);
  if (last_feed == text.npos) return;
  const std::size_t first = begins_a_line ? 0 : text.find('\n') + 1;
  text = text.substr(first, last_feed + 1 - first);

  out.rows.progress = {.offset = begin + first};
  out.rows.outliers = {};
  out.events = out.storage.reserve(event_block::capacity);
  out.size = out.rows.read(text, false, out.events);
  out.is_read = text.empty();
} catch (const std::exception&) {
  out.is_read = false;
}

}  // namespace densefold::detail

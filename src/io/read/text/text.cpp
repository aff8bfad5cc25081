// Text and CSV: a row for each event.

#include "io/read/text/text.hpp"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include "base/thread_pool.hpp"
#include "io/read/formats.hpp"

namespace densefold::detail {
namespace {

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

/// How far a piece's last line may reach past its share of the file.
constexpr std::size_t text_overhang_bytes = 2048;
/// A row takes eight bytes or more, so a piece fits in a block.
constexpr std::size_t text_share_bytes = 8 * event_block::capacity - text_overhang_bytes;
constexpr std::size_t max_text_threads = 16;
constexpr std::size_t text_pieces_per_thread = 8;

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

class text_source final : public table_source {
 public:
  text_source(input_file& file, const io::open_options& options)
      : table_source(file, "text"),
        layout_(find_text_layout(file, options)),
        pieces_(file, layout_, options.threads) {
    sensor_ = layout_.sensor;
    rows_.progress = {.offset = file.position_bytes(), .lines = layout_.lines_above};
  }

  std::optional<bookmark> mark() const override { return mark_with(rows_.progress); }
  void resume(const bookmark& place) override {
    resume_with(place, rows_.progress);
    unfinished_bytes_ = 0;
    pieces_.forget();
  }

 private:
  std::size_t decode(event_block out) override {
    const parallel_text_reader::piece* ready = pieces_.starting_at(file_.position_bytes());
    return ready != nullptr ? take_piece(*ready, out) : read_sequentially(out);
  }

  std::size_t take_piece(const parallel_text_reader::piece& ready, event_block out) {
    std::copy_n(ready.events.t, ready.size, out.t);
    std::copy_n(ready.events.x, ready.size, out.x);
    std::copy_n(ready.events.y, ready.size, out.y);
    std::copy_n(ready.events.p, ready.size, out.p);
    outliers_ += ready.rows.outliers;
    const auto [offset, lines, last_us] = ready.rows.progress;
    rows_.progress = {offset, rows_.progress.lines + lines,
                      ready.size > 0 ? last_us : rows_.progress.last_us};
    unfinished_bytes_ = 0;
    file_.seek(offset);
    return ready.size;
  }

  std::size_t read_sequentially(event_block out) {
    // Peek past the unfinished line of the last block. If there is no more, the file ends with that
    // line.
    const std::string_view ahead = file_.peek(unfinished_bytes_ + 1);
    const bool is_end = ahead.size() <= unfinished_bytes_;
    // A decompressor can tell for sure that the last line is not whole.
    std::string_view rest = is_end && file_.is_cut() ? std::string_view() : ahead;
    const std::size_t count = rows_.read(rest, is_end, out);
    outliers_ += std::exchange(rows_.outliers, {});
    unfinished_bytes_ = count < event_block::capacity ? rest.size() : 0;
    file_.consume(ahead.size() - rest.size());
    if (rows_.cut_line) {
      warn(concat("the file seems cut short: ignored its last line, ", excerpt(*rows_.cut_line)));
    }
    if (is_end && rest.empty()) finish();
    return count;
  }

  text_layout layout_;
  text_row_reader rows_{file_, layout_};
  parallel_text_reader pieces_;
  std::size_t unfinished_bytes_ = 0;
};

}  // namespace

std::unique_ptr<event_source> open_text(input_file& file, const io::open_options& options) {
  return std::make_unique<text_source>(file, options);
}

}  // namespace densefold::detail

// Text and CSV: a row for each event.

#include <algorithm>
#include <utility>

#include "io/read/formats.hpp"
#include "io/read/text/text_pieces.hpp"
#include "io/read/text/text_rows.hpp"

namespace densefold::detail {
namespace {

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
    std::string_view rest = ahead;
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

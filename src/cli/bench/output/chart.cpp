// Draws an overview. Each workload has a line for each contender: on the left a cell for each size,
// in the colour of whoever was faster, and on the right a bar for the time at the largest size.

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/errors.hpp"
#include "cli/bench/output/figures.hpp"
#include "cli/bench/output/output.hpp"
#include "cli/bench/verdict.hpp"
#include "io/write/canvas.hpp"

namespace densefold::cli::bench {
namespace {

using namespace detail::drawing;

constexpr colour paper{255, 255, 255};
constexpr colour ink{30, 34, 40};
constexpr colour faint_ink{105, 112, 122};
constexpr colour rule{222, 225, 230};
constexpr colour failure_ink{190, 30, 30};

/// The first contender is blue, and no other is.
colour colour_of_contender(std::size_t i) {
  constexpr std::array<colour, 6> others{{{232, 130, 20},
                                          {30, 150, 100},
                                          {170, 80, 170},
                                          {200, 70, 70},
                                          {140, 130, 30},
                                          {130, 90, 60}}};
  return i == 0 ? colour{60, 115, 190} : others[(i - 1) % others.size()];
}

constexpr text_style title_text{17, ink};
constexpr text_style body_text{11, ink};
constexpr text_style small_text{10, faint_ink};

// In pixels.
constexpr int margin = 32;
constexpr int name_width = 200;
constexpr int cell_width = 76;
constexpr int bars_width = 520;
constexpr int time_label_width = 80;
constexpr int line_height = 22;
constexpr int row_padding = 5;

class overview_chart {
 public:
  explicit overview_chart(const overview& all) : all_(all) {
    std::set<std::uint64_t> sizes;
    std::vector<double> times;
    for (const workload_results& row : all.rows) {
      for (const heat& each : row.heats) sizes.insert(each.size);
      for (const contender_result& each : row.heats.back().contenders) {
        times.insert(times.end(), each.turns.begin(), each.turns.end());
      }
    }
    sizes_.assign(sizes.begin(), sizes.end());
    if (!times.empty()) {
      const auto [least, most] = std::ranges::minmax(times);
      first_decade_ = static_cast<int>(std::floor(std::log10(least / 2)));
      last_decade_ = static_cast<int>(std::ceil(std::log10(most)));
    }
    // The heading needs some width, even if there are few sizes.
    bars_left_ = cell_left(std::max<std::size_t>(sizes_.size(), 4)) + 2 * margin;
    right_ = bars_left_ + bars_width + time_label_width;
    page_ = canvas(right_ + margin, paper);
  }

  detail::picture draw() && {
    draw_heading();
    draw_axes();
    for (const workload_results& row : all_.rows) draw_row(row);
    page_.fill({margin, top_, right_ - margin, 1}, rule);
    top_ += line_height / 2;
    if (all_.columns.size() > 1) write_paragraph("At the largest sizes:", small_text);
    for (const std::string& sentence : verdict_on(all_)) write_paragraph(sentence, body_text);
    return std::move(page_).finish(top_ + margin);
  }

 private:
  static int cell_left(std::size_t index) {
    return margin + name_width + static_cast<int>(index) * cell_width;
  }

  int x_of(double seconds) const {
    const double share = (std::log10(seconds) - first_decade_) / (last_decade_ - first_decade_);
    return bars_left_ + static_cast<int>(std::lround(std::clamp(share, 0.0, 1.0) * bars_width));
  }

  int middle() const { return top_ + line_height / 2; }

  void write_paragraph(std::string_view text, const text_style& style) {
    const auto fits = [&](std::string_view line) {
      return text_width(line, style) <= right_ - margin;
    };
    for (const std::string& line : wrapped(text, fits)) {
      page_.write(margin, middle(), line, style);
      top_ += 2 * style.height;
    }
  }

  void draw_heading() {
    const std::string first = all_.columns[0].label();
    const bool is_alone = all_.columns.size() == 1;
    write_paragraph(is_alone ? "Every workload on " + first : "Every workload, against " + first,
                    title_text);
    for (const std::string& line : machine_lines(all_)) write_paragraph(line, small_text);
    top_ += line_height / 2;
    if (is_alone) return;

    int left = margin;
    for (std::size_t i = 0; i < all_.columns.size(); ++i) {
      const std::string label = all_.columns[i].label();
      const int width = line_height + text_width(label, body_text) + margin;
      if (left > margin && left + width > right_) {
        left = margin;
        top_ += line_height;
      }
      page_.fill({left, middle() - 7, 14, 14}, colour_of_contender(i));
      page_.write(left + line_height, middle(), label, body_text);
      left += width;
    }
    top_ += 3 * line_height / 2;
  }

  void draw_axes() {
    page_.write(cell_left(0), middle(),
                all_.columns.size() == 1 ? "Time at each size"
                                         : "Time, and speed-up in the faster one's colour",
                body_text);
    page_.write(bars_left_, middle(), "Time at the largest size, with its spread (log scale)",
                body_text);
    top_ += line_height;
    page_.write(margin, middle(), "Events, unless named", small_text);
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      page_.write(cell_left(i) + cell_width / 2, middle(), size_text(sizes_[i]), small_text,
                  alignment::centre);
    }
    for (int decade = first_decade_; decade <= last_decade_; ++decade) {
      const double seconds = std::pow(10.0, decade);
      page_.write(x_of(seconds), middle(), duration_text(seconds, true), small_text,
                  alignment::centre);
    }
    top_ += line_height;
  }

  void draw_row(const workload_results& row) {
    const int height = static_cast<int>(all_.columns.size()) * line_height + 2 * row_padding;
    page_.fill({margin, top_, right_ - margin, 1}, rule);
    for (int decade = first_decade_; decade <= last_decade_; ++decade) {
      page_.fill({x_of(std::pow(10.0, decade)), top_, 1, height}, rule);
    }
    top_ += row_padding;
    page_.write(margin, middle(), row.name, body_text);
    if (row.unit != "event") {
      page_.write(margin + text_width(row.name, body_text) + 8, middle(),
                  detail::concat('(', row.unit, "s)"), small_text);
    }
    for (std::size_t i = 0; i < all_.columns.size(); ++i) {
      for (const heat& each : row.heats) draw_cell(each, i);
      draw_bar(row.heats.back(), i);
      top_ += line_height;
    }
    top_ += row_padding;
  }

  void draw_cell(const heat& in, std::size_t i) {
    const int left = cell_left(std::ranges::find(sizes_, in.size) - sizes_.begin());
    if (const std::optional<outcome> found = outcome_of(in, i)) {
      // The colour is fullest for a ratio of 30 or more.
      const double strength = std::min(std::abs(std::log(in.speedup(i))) / std::log(30.0), 1.0);
      const colour winner = colour_of_contender(found == outcome::faster ? i : 0);
      page_.fill({left + 1, top_ + 1, cell_width - 2, line_height - 2},
                 found == outcome::tie ? mix(paper, rule, 0.6)
                                       : mix(paper, winner, 0.2 + 0.45 * strength));
    }
    const text_style style{small_text.height, in.contenders[i].has_times() ? ink : failure_ink};
    page_.write(left + cell_width / 2, middle(), ratio_text(in, i), style, alignment::centre);
  }

  void draw_bar(const heat& in, std::size_t i) {
    const contender_result& own = in.contenders[i];
    if (!own.has_times()) return;
    const int end = x_of(own.times.p50);
    page_.fill({bars_left_, top_ + 3, end - bars_left_, line_height - 6}, colour_of_contender(i));

    const spread range(own.turns);
    const int low = x_of(range.low), high = x_of(range.high);
    page_.fill({low, middle(), high - low, 1}, ink);
    for (const int x : {low, high}) page_.fill({x, middle() - 3, 1, 7}, ink);

    const std::string time = duration_text(own.times.p50);
    const int left = std::max(end, high) + 8;
    page_.fill({left - 2, top_ + 2, text_width(time, small_text) + 4, line_height - 4}, paper);
    page_.write(left, middle(), time, small_text);
  }

  const overview& all_;
  std::vector<std::uint64_t> sizes_;
  /// The powers of ten, in seconds, at the ends of the bars' axis.
  int first_decade_ = -6;
  int last_decade_ = 0;
  int bars_left_ = 0;
  int right_ = 0;
  int top_ = margin;  ///< Of the line that is being drawn.
  canvas page_;
};

}  // namespace

detail::picture to_chart(const overview& all) { return overview_chart(all).draw(); }

}  // namespace densefold::cli::bench

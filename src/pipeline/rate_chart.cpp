// Draws the event rate against time.

#include <algorithm>
#include <array>
#include <cmath>

#include "base/figure_text.hpp"
#include "base/wording.hpp"
#include "io/write/chart_style.hpp"
#include "io/write/painter.hpp"
#include "pipeline/summary.hpp"

namespace densefold::detail {
namespace {

namespace chart = drawing::chart;
using drawing::alignment;

constexpr drawing::box rate_plot{80, 90, 780, 280};

struct display_unit {
  std::string_view name;
  double size;
};

constexpr std::array<display_unit, 3> duration_units{{{"us", 1}, {"ms", 1e3}, {"s", 1e6}}};
constexpr std::array<display_unit, 4> rate_prefixes{
    {{"events/s", 1}, {"k events/s", 1e3}, {"M events/s", 1e6}, {"G events/s", 1e9}}};

/// The largest unit of which `amount` is at least one.
display_unit unit_for(double amount, std::span<const display_unit> units) {
  while (units.size() > 1 && amount < units.back().size) {
    units = units.first(units.size() - 1);
  }
  return units.back();
}

/// The least of 1, 2 and 5 times a power of ten that cuts `range` into at most `most_parts`.
double tick_step(double range, int most_parts) {
  const double power = std::pow(10.0, std::floor(std::log10(range / most_parts)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power * most_parts >= range) return factor * power;
  }
  return 10 * power;
}

/// The events of a stretch of time, which is counted from the earliest event.
struct stretch {
  double begin_us = 0;
  double end_us = 0;
  double off = 0;
  double on = 0;

  double hz(double count) const { return 1e6 * count / (end_us - begin_us); }
};

// Bins are merged until chance no longer dominates their counts. A bin at either end that the
// recording barely enters joins its neighbour, since its own rate would be a spike.
std::vector<stretch> stretches_of(const recording_summary& found) {
  if (found.count == 0) return {};
  constexpr std::uint64_t events_per_bin = 100;
  time_histogram counts = found.histogram;
  counts.cover(found.earliest_us, found.latest_us,
               std::clamp<std::uint64_t>(found.count / events_per_bin, 16, 400));
  const double width_us = std::ldexp(1.0, counts.shift);
  const double span_us = static_cast<double>(found.duration_us()) + 1;
  double edge_us = -static_cast<double>(found.earliest_us - (counts.first_bin << counts.shift));
  std::vector<stretch> all;
  for (const time_histogram::bin& each : counts.bins) {
    const double begin_us = std::max(edge_us, 0.0);
    edge_us += width_us;
    const double end_us = std::min(edge_us, span_us);
    const bool joins =
        !all.empty() && std::min(end_us - begin_us, all.back().end_us) < width_us / 2;
    if (!joins) all.push_back({begin_us});
    all.back().end_us = end_us;
    all.back().off += static_cast<double>(each.off);
    all.back().on += static_cast<double>(each.on);
  }
  return all;
}

class rate_chart {
 public:
  explicit rate_chart(const recording_summary& found)
      : found_(found),
        stretches_(stretches_of(found)),
        span_us_(static_cast<double>(found.duration_us()) + 1),
        page_(rate_plot.left + rate_plot.width + 40, chart::paper) {
    double peak_hz = stretches_.empty() ? 1 : 0;
    for (const stretch& each : stretches_) peak_hz = std::max(peak_hz, each.hz(each.off + each.on));
    step_hz_ = tick_step(peak_hz, 6);
    num_steps_ = static_cast<int>(peak_hz / step_hz_) + 1;
  }

  picture draw() && {
    std::string heading = counted(found_.count, "event");
    if (const std::optional<double> mean_hz = found_.rate_hz()) {
      heading += concat(" in ", duration_text((span_us_ - 1) / 1e6), ", at ",
                        rate_text(*mean_hz, "events"));
    }
    page_.write(rate_plot.left, 32, heading, chart::heading_text);
    draw_axes();
    draw_line("OFF", 0, 1, off_colour, 0);
    draw_line("ON", 1, 0, on_colour, 1);
    draw_line("All", 1, 1, chart::label_text.ink, 2);
    return std::move(page_).finish(rate_plot.top + rate_plot.height + 72);
  }

 private:
  double x_of(double us) const { return rate_plot.left + rate_plot.width * us / span_us_; }
  double y_of(double hz) const {
    return rate_plot.top + rate_plot.height * (1 - hz / (step_hz_ * num_steps_));
  }

  void draw_axes() {
    const auto [left, top, width, height] = rate_plot;
    const display_unit rate = unit_for(step_hz_ * num_steps_, rate_prefixes);
    page_.write(left, top - 20, rate.name, chart::label_text);
    for (int i = 0; i <= num_steps_; ++i) {
      const int y = static_cast<int>(std::lround(y_of(i * step_hz_)));
      page_.fill({left, y, width, 1}, chart::grid_ink);
      page_.write(left - 12, y, concat(i * step_hz_ / rate.size), chart::tick_text,
                  alignment::right);
    }
    const display_unit time = unit_for(span_us_, duration_units);
    const double step_us = std::max(tick_step(span_us_, 10), 1.0);
    for (int i = 0; i * step_us <= span_us_; ++i) {
      const int x = static_cast<int>(std::lround(x_of(i * step_us)));
      page_.fill({x, top, 1, height}, chart::grid_ink);
      page_.write(x, top + height + 20, concat(i * step_us / time.size), chart::tick_text,
                  alignment::centre);
    }
    page_.write(left + width / 2, top + height + 48,
                concat("Time (", time.name, ") from ", found_.earliest_us, " us"),
                chart::label_text, alignment::centre);
  }

  /// The weights say which events the line counts. `place` is its key's, from the right.
  void draw_line(std::string_view name, int on_weight, int off_weight, drawing::colour paint,
                 int place) {
    const int key_left = rate_plot.left + rate_plot.width - 60 - 80 * place;
    page_.fill({key_left, rate_plot.top - 22, 22, 4}, paint);
    page_.write(key_left + 30, rate_plot.top - 20, name, chart::label_text);

    std::vector<drawing::point> path;
    for (const stretch& each : stretches_) {
      const double y = y_of(each.hz(on_weight * each.on + off_weight * each.off));
      if (path.empty()) path.push_back({x_of(0), y});
      path.push_back({x_of((each.begin_us + each.end_us) / 2), y});
    }
    if (!path.empty()) path.push_back({x_of(span_us_), path.back().y});
    // A stroke costs its area times its points, so each segment is one of its own.
    for (std::size_t i = 1; i < path.size(); ++i) {
      page_.stroke(std::span(path).subspan(i - 1, 2), 1.5, paint);
    }
  }

  const recording_summary& found_;
  std::vector<stretch> stretches_;
  double span_us_;
  drawing::canvas page_;
  double step_hz_ = 1;
  int num_steps_ = 1;
};

}  // namespace

picture draw_rate(const recording_summary& found) { return rate_chart(found).draw(); }

}  // namespace densefold::detail

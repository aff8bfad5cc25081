// Draws hit rate against cache size. Sizes lie on a log scale, with 0 and "unlimited" apart at its
// ends.

#include <algorithm>
#include <cmath>
#include <map>

#include "base/errors.hpp"
#include "io/write/chart_style.hpp"
#include "pipeline/replay/replay.hpp"

namespace densefold::detail::replay {
namespace {

using drawing::alignment;
using drawing::colour;
using namespace drawing::chart;

// In pixels.
constexpr drawing::box plot{80, 80, 680, 400};
constexpr int legend_left = plot.left + plot.width + 50;
constexpr int end_gap = 80;

class curve_chart {
 public:
  curve_chart(std::span<const point> points, const setup& drawn)
      : points_(points), setup_(drawn), page_(legend_left + 250, paper) {
    double best = 0;
    for (const point& each : points) {
      best = std::max(best, 100 * each.hit_rate());
      const std::uint64_t amount = each.size.amount;
      has_zero_ |= amount == 0;
      has_unlimited_ |= amount == cache_size::unlimited;
      if (!is_on_scale(amount)) continue;
      is_in_bytes_ = each.size.is_in_bytes;
      least_ = std::min(least_, amount);
      most_ = std::max(most_, amount);
    }
    percent_step_ = best > 50 ? 10 : best > 10 ? 5 : 1;
    top_percent_ = std::min((static_cast<int>(best) / percent_step_ + 1) * percent_step_, 100);
  }

  picture draw() && {
    page_.write(plot.left, 36,
                setup_.num_workers > 1
                    ? concat("Hit rate of ", setup_.num_workers, " workers, by each one's cache")
                    : "Hit rate by the cache's size",
                heading_text);
    draw_axes();
    std::map<std::pair<retention, std::optional<routing>>, std::vector<drawing::point>> lines;
    for (const point& each : points_) {
      lines[{each.retention, each.routing}].push_back(
          {x_of(each.size.amount), y_of(100 * each.hit_rate())});
    }
    int legend_y = plot.top + 8;
    for (auto& [which, path] : lines) {
      std::ranges::sort(path, {}, &drawing::point::x);
      const colour paint = colour_of(which.first, which.second);
      page_.stroke(path, 2.5, paint);
      for (const drawing::point& at : path) page_.stroke(std::array{at, at}, 8, paint);
      if (const std::string name = name_of(which.first, which.second); !name.empty()) {
        page_.fill({legend_left, legend_y - 2, 22, 4}, paint);
        page_.write(legend_left + 30, legend_y, name, label_text);
        legend_y += 26;
      }
    }
    return std::move(page_).finish(plot.top + plot.height + 75);
  }

 private:
  static bool is_on_scale(std::uint64_t amount) {
    return amount != 0 && amount != cache_size::unlimited;
  }

  /// With routing, the hue is for that, and retention `all` is paler beside `vllm`.
  colour colour_of(retention kept, std::optional<routing> policy) const {
    constexpr std::array<colour, 3> hues{{{110, 116, 126}, {226, 122, 16}, {11, 127, 140}}};
    if (!policy) return hues[kept == retention::vllm || !retention_matters(setup_.served) ? 2 : 1];
    const bool is_pale =
        kept == retention::all && points_.front().retention != points_.back().retention;
    return drawing::mix(hues[static_cast<int>(*policy)], paper, is_pale ? 0.55 : 0);
  }

  std::string name_of(retention kept, std::optional<routing> policy) const {
    std::string routed(policy ? name_in(*policy) : "");
    if (!retention_matters(setup_.served)) return routed;
    return concat(routed, policy ? ", " : "", "retention ", name_in(kept));
  }

  double x_of(std::uint64_t amount) const {
    if (!is_on_scale(amount)) return plot.left + (amount == 0 ? 0 : plot.width);
    const int left = plot.left + (has_zero_ ? end_gap : 0);
    const int right = plot.left + plot.width - (has_unlimited_ ? end_gap : 0);
    const auto log_of = [&](std::uint64_t size) {
      return std::log(static_cast<double>(size) / static_cast<double>(least_));
    };
    return left + (right - left) * (log_of(most_) > 0 ? log_of(amount) / log_of(most_) : 0.5);
  }

  double y_of(double percent) const {
    return plot.top + plot.height * (1 - percent / top_percent_);
  }

  void draw_axes() {
    for (int percent = 0; percent <= top_percent_; percent += percent_step_) {
      const int y = static_cast<int>(std::lround(y_of(percent)));
      page_.fill({plot.left, y, plot.width, 1}, grid_ink);
      page_.write(plot.left - 12, y, concat(percent, '%'), tick_text, alignment::right);
    }
    std::vector<std::uint64_t> ticks;
    if (most_ != 0) ticks = round_steps(least_, most_);
    if (has_zero_) ticks.insert(ticks.begin(), 0);
    if (has_unlimited_) ticks.push_back(cache_size::unlimited);
    int free_from = 0;
    for (const std::uint64_t amount : ticks) {
      const int x = static_cast<int>(std::lround(x_of(amount)));
      const std::string label = to_string({amount, is_in_bytes_});
      const int half_width = drawing::text_width(label, tick_text) / 2 + 5;
      if (x - half_width < free_from) continue;
      free_from = x + half_width;
      page_.fill({x, plot.top, 1, plot.height}, grid_ink);
      page_.write(x, plot.top + plot.height + 20, label, tick_text, alignment::centre);
    }
    page_.write(plot.left + plot.width / 2, plot.top + plot.height + 48,
                is_in_bytes_ ? "Bytes (log scale)" : "Entries (log scale)", label_text,
                alignment::centre);
  }

  std::span<const point> points_;
  const setup& setup_;
  drawing::canvas page_;
  /// Of the sizes on the log scale.
  std::uint64_t least_ = UINT64_MAX;
  std::uint64_t most_ = 0;
  bool is_in_bytes_ = false;
  bool has_zero_ = false;
  bool has_unlimited_ = false;
  int percent_step_ = 1;
  int top_percent_ = 1;
};

}  // namespace

picture draw_curve(std::span<const point> points, const setup& drawn) {
  return curve_chart(points, drawn).draw();
}

}  // namespace densefold::detail::replay

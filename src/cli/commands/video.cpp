// From a recording, through the pipeline, to a GIF or an MP4.

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>

#include "base/streamed.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"
#include "cli/commands/tensor_output.hpp"
#include "cli/flags/backend.hpp"
#include "cli/flags/output.hpp"
#include "cli/flags/tensor.hpp"
#include "cli/flags/values.hpp"
#include "cli/terminal.hpp"
#include "cli/video/encoder.hpp"
#include "cli/video/frame.hpp"
#include "io/table_columns.hpp"
#include "pipeline/checks.hpp"
#include "pipeline/preprocess/labels.hpp"
#include "pipeline/recording_feed.hpp"
#include "pipeline/tensor_picture.hpp"

namespace densefold::cli {
namespace {

/// By default, a shorter recording is slowed down until it lasts this long.
constexpr double least_video_us = 2e6;

/// Sums the slices of each window, and hands on the sum.
class plane_sink final : public io::window_sink {
 public:
  using receiver = std::function<void(const detail::activity_plane&, const events::window&)>;

  plane_sink(const events::representation& what, receiver use)
      : splitter_(detail::layout_of(what)),
        sum_(detail::blank_plane(splitter_.slice_shape())),
        use_(std::move(use)) {}

  void append(const events::window& next) override {
    std::ranges::fill(sum_.cells, detail::activity{});
    splitter_.split(next.values, [&](const tensor_view& slice) { detail::add_slice(slice, sum_); });
    use_(sum_, next);
  }

 private:
  detail::slice_splitter splitter_;
  detail::activity_plane sum_;
  receiver use_;
};

/// The boxes of the latest labelled time up to the window's end. That time must be after the
/// window's start, or less than `hold_us` before its end.
std::span<const io::box> boxes_at(std::span<const io::box> all, interval window,
                                  std::int64_t hold_us) {
  const auto end = std::ranges::upper_bound(all, window.end, {}, &io::box::t_us);
  if (end == all.begin()) return {};
  const std::int64_t time_us = std::prev(end)->t_us;
  if (time_us <= window.begin && window.end - time_us >= hold_us) return {};
  return {std::ranges::lower_bound(all, time_us, {}, &io::box::t_us), end};
}

/// Seconds, with enough decimals to tell one frame from the next.
std::string clock_text(std::int64_t time_us, std::int64_t step_us) {
  const std::string digits = detail::streamed(std::setfill('0'), std::setw(7), std::abs(time_us));
  const std::size_t point = digits.size() - 6;
  const std::size_t decimals = step_us >= 1000 ? 3 : step_us >= 100 ? 4 : step_us >= 10 ? 5 : 6;
  return detail::concat(time_us < 0 ? "-" : "", digits.substr(0, point), ".",
                        digits.substr(point, decimals), " s");
}

double parse_positive(std::string_view text) {
  const double number = parse_number(text);
  if (number < 1e-30 || number > 1e30) reject(text, "a number above 0");
  return number;
}

class make_video {
 public:
  std::vector<flag_group> flags() {
    return {
        {"Options",
         {input_.file_flag(),
          {"-o,--output", "PATH",
           "The .gif or .mp4 file to write, or - for a GIF on standard output",
           [this](auto text) { output_ = parse_output(text, {".gif", ".mp4"}); }, required},
          {"--speed", "FACTOR", "Of real time, as in 0.1 [1, or less so that it lasts 2 s]",
           [this](auto text) { speed_ = parse_positive(text); }},
          {"--fps", "N", "Frames a second [25]",
           [this](auto text) { fps_ = static_cast<int>(parse_integer(text, 1, 240)); }},
          {"--window", "DURATION",
           "What a frame shows [the time since the last; in slow motion, up to 20ms]",
           [this](auto text) { window_us_ = parse_period_us(text); }},
          {"--zoom", "N", "Enlarge by this factor [to at most 640 pixels]",
           [this](auto text) { zoom_ = parse_integer(text, 1, 1024); }},
          {"--full-scale", "VALUE", "The value with full brightness [found in a first pass]",
           [this](auto text) { full_scale_ = static_cast<float>(parse_positive(text)); }},
          {"--labels", "PATH", "Draw the boxes of this .npy file, such as Prophesee's _bbox.npy",
           [this](auto text) { labels_ = guarded_input(text); }},
          {"--hold", "DURATION", "How long boxes stay, unless others come [50ms]",
           [this](auto text) { hold_us_ = parse_limit_us(text); }}}},
        tensor_.flags(),
        filters_.flags(),
        input_.option_flags(),
        filters_.awkward_input_flags("Awkward input"),
        backend_.limit_flags(),
        backend_.flags()};
  }

  void run() {
    std::optional<io::array> map;
    events::representation what =
        tensor_.chosen([&](auto path) { map = io::read_array(guarded_input(path)); });
    const auto shared = detail::shared_in(what);
    shared.rules = filters_.rules;
    // A hot pixel may count past int16.
    if (shared.dtype != nullptr && !*shared.dtype) *shared.dtype = dtype::float32;
    set_windows(what, step_at(speed_.value_or(1)));
    context ctx = backend_.open();
    detail::check_options(ctx, what, filters_.chosen, input_.options.sensor);
    if (!labels_.empty() && (map || filters_.chosen.reverse_time)) {
      throw argument_error(std::string("labels would not follow ") +
                           (map ? "--rectify" : "--reverse-time"));
    }
    const std::unique_ptr<video_encoder> encoder = open_encoder();

    io::reader file = input_.open(backend_.options.threads);
    preprocess::owned_representation tensor = fitted_tensor(what, input_, file, filters_, map);
    std::vector<io::box> boxes;
    if (!labels_.empty()) {
      boxes = preprocess::read_boxes(labels_, detail::shared_in(tensor.options).transform);
    }
    const std::int64_t step_us = step_at(speed_ ? *speed_ : default_speed(file, what));
    set_windows(tensor.options, step_us);
    const std::string told = write(ctx, file, tensor.options, boxes, step_us, *encoder);
    if (is_standard_output(output_)) return;
    std::cout << detail::printable(output_.string()) << ": " << told << '\n';
  }

 private:
  std::unique_ptr<video_encoder> open_encoder() const {
    const bool is_mp4 = detail::lower_case(output_.native()).ends_with(".mp4");
    if (!is_mp4 && fps_ > max_gif_fps) {
      detail::fail<argument_error>("--fps is ", fps_, "; a GIF plays at most ", max_gif_fps);
    }
    check_output("-o", output_, input_.path);
    return is_mp4 ? open_mp4(output_, fps_) : open_gif(output_, fps_, frame_palette());
  }

  /// The recording's time from one frame to the next.
  std::int64_t step_at(double speed) const {
    const double step_us = std::round(speed * 1e6 / fps_);
    if (step_us >= 1 && step_us <= 0x1p53) return static_cast<std::int64_t>(step_us);
    detail::fail<argument_error>("--speed is ", speed, ", which at ", fps_,
                                 " frames a second puts them ",
                                 step_us < 1 ? "under 1 us" : "over 2^53 us", " apart");
  }

  void set_windows(events::representation& what, std::int64_t step_us) const {
    // Surfaces and TORE remember earlier events if they slice time themselves.
    const bool remembers =
        detail::find_parameter<std::span<const std::int64_t>>(what, "times_us") != nullptr &&
        *detail::find_parameter<std::int64_t>(what, "bins") == 0;
    if (remembers && !window_us_) {
      *detail::find_parameter<double>(what, "window_us") = static_cast<double>(step_us);
      return;
    }
    // In slow motion, one step's events would be only specks.
    const std::int64_t by_default = std::clamp<std::int64_t>(20'000, step_us, 10 * step_us);
    detail::shared_in(what).windows = {.duration_us = window_us_.value_or(by_default),
                                       .step = step_us};
  }

  /// How long the part to be shown lasts. It reads no further than `least_video_us` of it.
  double shown_us(io::reader& file, const events::representation& what) const {
    const auto shared = detail::shared_in(what);
    std::optional<std::int64_t> start_us = shared.start_us, end_us = shared.end_us;
    if (start_us && end_us) return static_cast<double>(*end_us - *start_us);
    // With --reverse-time, these are not on the file's clock.
    if (filters_.chosen.reverse_time) start_us = end_us = std::nullopt;

    progress_bar bar;
    detail::recording_feed feed(file, {.on_progress = std::ref(bar)});
    feed.begin({.is_preview = true, .needed_from_us = start_us.value_or(INT64_MIN)});
    std::int64_t earliest_us = INT64_MAX, latest_us = INT64_MIN;
    double length_us = 0;
    while (length_us < least_video_us && latest_us < end_us.value_or(INT64_MAX)) {
      const std::optional<detail::recording_feed::block> block = feed.next();
      if (!block) break;
      for (const std::int64_t time_us : detail::table_columns(std::get<events::view>(*block)).t) {
        earliest_us = std::min(earliest_us, time_us);
        latest_us = std::max(latest_us, time_us);
      }
      length_us = static_cast<double>(std::min(latest_us, end_us.value_or(INT64_MAX))) -
                  static_cast<double>(start_us.value_or(earliest_us));
    }
    return length_us;
  }

  /// The first of 1, 0.5, 0.2, 0.1 and so on that makes the video long enough.
  double default_speed(io::reader& file, const events::representation& what) const {
    const double length_us = shown_us(file, what);
    if (length_us <= 0) return 1;
    constexpr std::array factors{1.0, 0.5, 0.2};
    for (int i = 0;; ++i) {
      const double speed = factors[i % 3] / std::pow(10, i / 3);
      if (speed * least_video_us <= length_us || speed * 1e6 <= fps_) {
        return std::max(speed, fps_ / 1e6);
      }
    }
  }

  struct first_pass {
    float full_scale = 1;
    std::optional<std::uint64_t> num_frames{};
  };

  /// One scale serves all frames, so that the brightness does not flicker.
  first_pass measure(context& ctx, io::reader& file, const events::representation& what) const {
    file.make_rewindable();
    progress_bar bar;
    brightness_meter meter;
    plane_sink sink(what, [&](const auto& plane, const auto&) { meter.add(plane); });
    io::window_reader windows(ctx, file, what, filters_.chosen,
                              {.on_progress = bar.for_first_pass(), .seeks = true});
    windows.write_to(sink, UINT64_MAX);
    return {meter.full_scale(), windows.report().num_windows};
  }

  /// Returns a line that describes the video.
  std::string write(context& ctx, io::reader& file, const events::representation& what,
                    std::span<const io::box> boxes, std::int64_t step_us,
                    video_encoder& encoder) const {
    const first_pass found = full_scale_ ? first_pass{*full_scale_} : measure(ctx, file, what);
    const double factor = static_cast<double>(step_us) * fps_ / 1e6;
    const std::string speed =
        detail::streamed(std::setprecision(factor < 100 ? 3 : 6), factor, "x");
    // Encoding takes most of the time, so the bar follows the frames if their number is known.
    progress_bar bar;
    io::progress drawn{.total_bytes = found.num_frames};
    const auto show_reading = [&](const io::progress& now) {
      drawn.num_events = now.num_events;
      if (!found.num_frames) bar(now);
    };
    std::uint64_t num_frames = 0;
    std::string size;
    bool has_shown_boxes = false;
    plane_sink sink(what, [&](const detail::activity_plane& plane, const events::window& window) {
      const std::span own = boxes_at(boxes, window.range, hold_us_);
      has_shown_boxes |= !own.empty();
      const detail::picture frame =
          draw_frame(plane, own, clock_text(window.range.end, step_us), speed,
                     {zoom_.value_or(detail::zoom_for(plane)), found.full_scale,
                      detail::output_size_of(what)});
      encoder.append(frame);
      if (num_frames == 0) size = detail::concat(frame.width, "x", frame.height);
      drawn.done_bytes = ++num_frames;
      if (found.num_frames) bar(drawn);
    });
    io::window_reader windows(ctx, file, what, filters_.chosen,
                              {.on_progress = show_reading, .seeks = true});
    windows.write_to(sink, UINT64_MAX);
    if (num_frames == 0) throw data_error(input_.path.string() + " gives no frame");
    encoder.commit();
    bar.clear();

    input_.warn_of(windows.warning_messages());
    if (windows.report().num_events == 0) warn(input_.path.string() + " holds no events to show");
    warn_of_losses(windows, detail::shared_in(what).sensor, "");
    if (!labels_.empty() && !has_shown_boxes) warn_of_unseen(boxes);
    return detail::streamed(detail::counted(num_frames, "frame"), " of ", size, ", ",
                            std::round(10.0 * static_cast<double>(num_frames) / fps_) / 10,
                            " s at ", speed, ", full scale ", std::setprecision(3),
                            found.full_scale);
  }

  void warn_of_unseen(std::span<const io::box> boxes) const {
    if (boxes.empty()) return warn(labels_.string() + " has no box in the picture");
    warn(detail::concat("no frame has a box: those of ", labels_.string(), " run from ",
                        boxes.front().t_us, "us to ", boxes.back().t_us,
                        "us. For Metavision's labels, give --shift-time"));
  }

  recording_input input_;
  tensor_choice tensor_{events::frame_options{}};
  filter_flags filters_;
  backend_choice backend_;
  std::filesystem::path output_;
  std::filesystem::path labels_;
  std::optional<double> speed_;
  int fps_ = 25;
  std::optional<std::int64_t> window_us_;
  std::optional<std::size_t> zoom_;
  std::optional<float> full_scale_;
  std::int64_t hold_us_ = 50'000;
};

}  // namespace

command video_command() {
  return make_command<make_video>(
      "video", "Play a recording as a GIF or an MP4",
      "ON is orange and OFF is blue. A tensor's bins are summed. The time is that of the frame's\n"
      "end, on the file's clock. MP4 needs ffmpeg.\n"
      "Example: densefold video street.raw --representation surface --tau 2ms -o street.gif");
}

}  // namespace densefold::cli

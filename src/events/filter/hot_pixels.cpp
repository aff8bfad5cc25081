#include "events/filter/hot_pixels.hpp"

#include "base/errors.hpp"
#include "densefold/events/frames.hpp"
#include "densefold/events/hot_pixels.hpp"
#include "events/filter/transform.hpp"

namespace densefold::events {

std::vector<pixel> find_hot_pixels(context& ctx, const view& events,
                                   const hot_pixel_options& options) {
  detail::validate("find_hot_pixels", options.sensor);
  if (!(options.max_rate_hz > 0)) {
    detail::fail<argument_error>(detail::during("find_hot_pixels"),
                                 detail::setting("max_rate_hz", options.max_rate_hz),
                                 "; expected above 0");
  }
  const tensor counts = frames(ctx, events,
                               {.sensor = options.sensor,
                                .bins = 1,
                                .merge_polarities = true,
                                .dtype = dtype::uint32,
                                .memory = memory_kind::host,
                                .rules = options.rules});
  if (ctx.last_report().windows.empty()) return {};  // The backend `noop` makes none.
  const interval times = ctx.last_report().windows.front();
  return detail::hot_pixels_in(counts.values<std::uint32_t>(), options.sensor.width,
                               times.end - 1 - times.begin, options.max_rate_hz);
}

}  // namespace densefold::events

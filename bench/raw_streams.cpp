#include "raw_streams.hpp"

#include <string>

#include "densefold/error.hpp"
#include "densefold/events/decoder.hpp"
#include "densefold/io/reader.hpp"
#include "io/write/evt_encoder.hpp"
#include "scene/laps.hpp"
#include "scene/scene.hpp"

namespace densefold::bench {

void write_scene(events::raw_format format, std::uint64_t count, const raw_sink& sink) {
  // A whole number of TIME_HIGH's steps in both formats, so that laps follow with no gap.
  constexpr std::int64_t lap_us = 20 * 4096;
  constexpr scene::options lap{.count = 25 * lap_us, .duration_us = lap_us};
  events::table events = scene::generate(lap);
  sink(detail::evt_encoder(format).header(lap.sensor));

  scene::laps words(format, detail::evt_encoder(format).encode(events));
  const std::uint64_t whole_laps = count / lap.count;
  for (std::uint64_t i = 0; i < whole_laps; ++i) sink(words.next());

  // The last lap is cut among its events, since a cut among its words might fall inside a vector.
  const std::uint64_t rest = count % lap.count;
  events.t.resize(rest);
  events.x.resize(rest);
  events.y.resize(rest);
  events.p.resize(rest);
  const std::int64_t wrap_us = std::int64_t{1} << (format == events::raw_format::evt2 ? 34 : 24);
  for (std::int64_t& time : events.t) time += whole_laps * lap_us % wrap_us;
  sink(detail::evt_encoder(format).encode(events));
}

void write_repeated(const std::filesystem::path& recording, std::uint64_t count,
                    const raw_sink& sink) {
  io::reader file(recording);
  const auto [format, bytes] = file.next_raw(UINT64_MAX);
  const std::uint64_t lap_events = events::decoder(format).decode(bytes).size;
  const std::optional<events::sensor_size> sensor = file.sensor();
  if (lap_events == 0 || !sensor) {
    throw data_error(recording.string() + " has no events, or no sensor size");
  }
  sink(detail::evt_encoder(format).header(sensor));
  scene::laps words(format, {static_cast<const char*>(bytes.data), bytes.size});
  for (std::uint64_t done = 0; done < count; done += lap_events) sink(words.next());
}

}  // namespace densefold::bench

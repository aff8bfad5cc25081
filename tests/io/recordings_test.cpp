// Real recordings, against the figures that independent decoders gave.

#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "densefold/io.hpp"
#include "support/data.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using nlohmann::json;

json figures_of(const io::recording& recording) {
  const events::table& events = recording.events;
  std::int64_t sum_x = 0, sum_y = 0, sum_dt = 0, positive = 0, inversions = 0;
  json first3;
  for (std::size_t i = 0; i < events.size(); ++i) {
    sum_x += events.x[i];
    sum_y += events.y[i];
    sum_dt += events.t[i] - events.t[0];
    positive += events.p[i];
    inversions += int{i > 0 && events.t[i] < events.t[i - 1]};
    if (i >= 3) continue;
    first3.push_back(
        {{"t", events.t[i]}, {"x", events.x[i]}, {"y", events.y[i]}, {"p", events.p[i]}});
  }
  const events::sensor_size sensor = recording.sensor.value_or(events::sensor_size{});
  return {{"format", recording.format},
          {"width", sensor.width},
          {"height", sensor.height},
          {"count", events.size()},
          {"t_first", events.t.at(0)},
          {"t_last", events.t.back()},
          {"sum_x", sum_x},
          {"sum_y", sum_y},
          {"sum_dt", sum_dt},
          {"positive", positive},
          {"inversions", inversions},
          {"first3", first3},
          {"triggers", recording.triggers}};
}

TEST(recordings, match_the_manifest_or_are_refused) {
  if (!has_data("recordings/manifest.json")) return;
  json manifest = json::parse(std::ifstream(data_path("recordings/manifest.json")));
  int matched = 0;
  for (json& entry : manifest.at("files")) {
    const std::filesystem::path path =
        data_path("recordings") / entry.at("file").get<std::string>();
    SCOPED_TRACE(path);
    if (entry.at("format") != "evt2" && entry.at("format") != "evt3") {
      EXPECT_TRUE(fails_with<data_error>({"EVT2 and EVT3"}, [&] { io::read(path); }));
      continue;
    }
    entry.emplace("triggers", 0);
    const io::recording recording = io::read(path);
    const json figures = figures_of(recording);
    for (const auto& [name, value] : figures.items()) {
      EXPECT_EQ(value.dump(), entry.at(name).dump()) << name;
    }
    EXPECT_EQ(recording.warnings, std::vector<std::string>());
    ++matched;
  }
  EXPECT_GE(matched, 5);
}

}  // namespace
}  // namespace densefold::test

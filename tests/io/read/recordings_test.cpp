// Real recordings, against the figures that independent decoders gave.

#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "densefold/io.hpp"
#include "support/data.hpp"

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
          {"triggers", recording.num_triggers}};
}

void expect_triggers(const std::vector<events::trigger>& triggers, const json& entry) {
  ASSERT_EQ(triggers.size(), entry.at("triggers").get<std::size_t>());
  std::int64_t sum_t = 0, rising = 0;
  for (const events::trigger& edge : triggers) {
    sum_t += edge.t;
    rising += int{edge.is_rising};
  }
  EXPECT_EQ(sum_t, entry.at("trigger_sum_t").get<std::int64_t>());
  EXPECT_EQ(rising, entry.at("triggers_value1").get<std::int64_t>());
  const json first{
      {"t", triggers[0].t}, {"id", triggers[0].channel}, {"value", int{triggers[0].is_rising}}};
  EXPECT_EQ(first.dump(), entry.at("first_trigger").dump());
}

/// The manifest gives pixels as stored, and the sums for an upright picture beside them.
void turn_upright(json& entry) {
  const std::string format = entry.at("format");
  const auto turn = [&](const std::string& axis, const std::string& side) {
    const std::int64_t last = entry.at(side).get<std::int64_t>() - 1;
    json& sum = entry.at("sum_" + axis);
    sum = last * entry.at("count").get<std::int64_t>() - sum.get<std::int64_t>();
    for (json& event : entry.at("first3")) event.at(axis) = last - event.at(axis).get<int>();
  };
  if (format == "aedat2-davis") turn("x", "width");
  if (format == "aedat2-davis" || format == "es-dvs") turn("y", "height");
  if (entry.contains("upright")) entry.update(json(entry.at("upright")));
}

TEST(recordings, match_the_manifest) {
  if (!has_data("recordings/manifest.json")) return;
  json manifest = json::parse(std::ifstream(data_path("recordings/manifest.json")));
  const std::set<std::string> without_size{
      "ncars_a.dat", "nmnist.bin",          "ncaltech_faces.bin", "slider_depth.txt",
      "ncars_a.npy", "davis346_padded.npy", "davis346.npz",       "tiny_gzip.hdf5",
      "vga_dsec.h5", "davis346_mvsec.hdf5"};
  int matched = 0;
  for (json& entry : manifest.at("files")) {
    const std::filesystem::path path =
        data_path("recordings") / entry.at("file").get<std::string>();
    SCOPED_TRACE(path);
    const std::string format = entry.at("format");
    const std::string family = format.substr(0, format.find('-'));
    turn_upright(entry);
    entry.emplace("triggers", 0);
    entry["format"] = family == "csv" ? "text" : family == "atis" ? format : family;
    if (without_size.contains(path.filename())) entry["width"] = entry["height"] = 0;
    const io::recording recording = io::read(path);
    const json figures = figures_of(recording);
    for (const auto& [name, value] : figures.items()) {
      EXPECT_EQ(value.dump(), entry.at(name).dump()) << name;
    }
    EXPECT_EQ(recording.warnings, std::vector<std::string>());
    if (entry.contains("first_trigger")) expect_triggers(recording.triggers, entry);
    ++matched;
  }
  EXPECT_GE(matched, 30);
}

}  // namespace
}  // namespace densefold::test

#include "io/read/aedat/aedat4_streams.hpp"

#include <algorithm>
#include <pugixml.hpp>
#include <span>

#include "base/wording.hpp"
#include "io/read/flaws.hpp"

namespace densefold::detail {
namespace {

struct described_stream {
  explicit described_stream(pugi::xml_node node) {
    const auto value = [](pugi::xml_node owner, const char* key) {
      return owner.find_child_by_attribute("attr", "key", key).text();
    };
    const pugi::xml_node info = node.find_child_by_attribute("node", "name", "info");
    id = node.attribute("name").as_int(-1);
    type = value(node, "typeIdentifier").get();
    camera = value(info, "source").get();
    module = value(node, "originalModuleName").get();
    origin = concat(module, " ", value(node, "originalOutputName").get(), " ", camera);
    sensor = {value(info, "sizeX").as_int(), value(info, "sizeY").as_int()};
  }

  /// The format does not say which camera is the left one, so "left" and "right" match by name.
  bool is_chosen_by(std::string_view choice) const {
    if (choice == "left" || choice == "right") return contains(lower_case(origin), choice);
    return choice == std::to_string(id) || choice == camera;
  }

  std::int32_t id;
  std::string type;
  std::string camera;
  std::string module;  ///< The program or module that wrote the stream.
  std::string origin;  ///< All of its names, joined.
  events::sensor_size sensor;
};

std::string ids_and_cameras(const std::vector<described_stream>& streams) {
  const auto label = [](const described_stream& each) {
    return concat(each.id, " (", excerpt(each.camera), ")");
  };
  return comma_list(streams, label, max_listed);
}

const described_stream& chosen_stream(const input_file& file,
                                      const std::vector<described_stream>& streams,
                                      std::string_view choice) {
  if (streams.empty()) fail<data_error>(file.name(), " has no stream of events");
  if (choice.empty()) return *std::ranges::min_element(streams, {}, &described_stream::id);
  const auto fits = [&](const described_stream& each) { return each.is_chosen_by(choice); };
  if (std::ranges::count_if(streams, fits) != 1) {
    fail<argument_error>(the_option("stream"), " is ", excerpt(choice),
                         "; expected the id or the camera of one of the streams of events in ",
                         file.name(), ": ", ids_and_cameras(streams));
  }
  return *std::ranges::find_if(streams, fits);
}

}  // namespace

aedat4_streams::aedat4_streams(const input_file& file, std::string_view description,
                               std::uint64_t offset, std::string_view choice,
                               std::vector<message>& warnings) {
  pugi::xml_document xml;
  const pugi::xml_parse_result parsed = xml.load_buffer(description.data(), description.size(),
                                                        pugi::parse_default, pugi::encoding_utf8);
  if (!parsed) {
    fail_as_damaged(file, offset + parsed.offset,
                    "the description is not XML: ", lower_case(parsed.description()));
  }
  std::vector<described_stream> event_streams, trigger_streams;
  const pugi::xml_node outputs = xml.child("dv").find_child_by_attribute("node", "name", "outInfo");
  for (const pugi::xml_node node : outputs.children("node")) {
    const described_stream stream(node);
    if (!roles.emplace(stream.id, role::skipped).second) {
      fail_as_damaged(file, offset + node.offset_debug(), "two streams have the id ", stream.id);
    }
    if (stream.type == "EVTS") event_streams.push_back(stream);
    if (stream.type == "TRIG") trigger_streams.push_back(stream);
  }

  const described_stream& chosen = chosen_stream(file, event_streams, choice);
  roles[chosen.id] = role::events;
  for (const described_stream& each : trigger_streams) {
    if (event_streams.size() == 1 || each.camera == chosen.camera) roles[each.id] = role::triggers;
  }
  const auto [width, height] = chosen.sensor;
  if (std::min(width, height) >= 1 && std::max(width, height) <= UINT16_MAX) sensor = chosen.sensor;
  if (chosen.module == "jAER" && sensor) bottom_row = sensor->height - 1;
  if (choice.empty() && event_streams.size() > 1) {
    warnings.push_back(compose("read only the first of the streams of events ",
                               ids_and_cameras(event_streams), "; ", the_option("stream"),
                               " chooses"));
  }
}

}  // namespace densefold::detail

#include "io/read/hdf5/event_place.hpp"

#include <algorithm>
#include <deque>

#include "base/errors.hpp"
#include "base/wording.hpp"
#include "io/read/hdf5/dataset.hpp"
#include "io/read/tables/column_names.hpp"

namespace densefold::detail {
namespace {

bool names_all_fields(const std::vector<std::string>& names) {
  return count_named_fields(std::vector<std::string_view>(names.begin(), names.end())) == 4;
}

bool holds_events(const hdf5_node& node) {
  if (node.is_group()) return names_all_fields(node.names());
  if (!node.is_dataset()) return false;
  if (node.name() == "events" && node.parent().name() != "EXT_TRIGGER") return true;
  const hdf5_dataset dataset(node);
  if (!dataset.has_records()) {
    return contains(lower_case(node.name()), "event") && dataset.space.shape.size() == 2 &&
           std::ranges::count(dataset.space.shape, 4) > 0;
  }
  std::vector<std::string> names(dataset.type.fields.size());
  std::ranges::transform(dataset.type.fields, names.begin(), &hdf5_field::name);
  return names_all_fields(names);
}

/// The published layouts are tried first, since their files may also hold thousands of images.
std::vector<hdf5_node> usual_places_in(const hdf5_node& top) {
  std::vector<hdf5_node> places;
  for (const char* path : {"events", "CD/events", "davis/left/events", "davis/right/events",
                           "prophesee/left", "prophesee/right"}) {
    std::optional<hdf5_node> node = top.find(path);
    if (node && holds_events(*node)) places.push_back(std::move(*node));
  }
  return places;
}

/// Breadth first. Links may form a circle, so it gives up at some point.
std::vector<hdf5_node> all_places_in(const hdf5_node& top) {
  constexpr std::size_t max_depth = 8;
  std::size_t nodes_left = 10'000;
  if (holds_events(top)) return {top};
  std::vector<hdf5_node> places;
  for (std::deque<hdf5_node> groups{top}; !groups.empty(); groups.pop_front()) {
    const hdf5_node& group = groups.front();
    if (std::cmp_greater(std::ranges::count(group.path(), '/'), max_depth)) break;
    for (const std::string& name : group.names()) {
      if (nodes_left-- == 0) return places;
      if (group.links_outside(name)) continue;
      const std::optional<hdf5_node> node = group.find(name);
      if (node && holds_events(*node)) {
        places.push_back(*node);
      } else if (node && node->is_group()) {
        groups.push_back(*node);
      }
    }
  }
  return places;
}

std::string list_of(const std::vector<std::string>& names) {
  constexpr std::size_t enough = 8;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), enough); ++i) {
    list.append(i == 0 ? "" : ", ").append(excerpt(names[i]));
  }
  if (names.size() > enough) list += concat(" and ", names.size() - enough, " more");
  return names.empty() ? "nothing" : list;
}

std::string list_of(const std::vector<hdf5_node>& places) {
  std::vector<std::string> paths(places.size());
  std::ranges::transform(places, paths.begin(), &hdf5_node::path);
  return list_of(paths);
}

/// As "/davis/left/events" and "/event_cam_left" are for "left".
bool is_on_side(const hdf5_node& place, std::string_view side) {
  return contains(lower_case(place.path()), side);
}

}  // namespace

hdf5_node find_events(const hdf5_node& root, const std::string& stream,
                      std::vector<message>& warnings) {
  const std::string& file_name = root.file().input().name();
  const std::optional<hdf5_node> named = root.find(stream);
  const hdf5_node& top = named ? *named : root;
  if (!top.is_group()) return top;

  std::vector<hdf5_node> places = usual_places_in(top);
  if (places.empty()) places = all_places_in(top);
  if (places.empty()) {
    fail<data_error>(file_name, ": found no events in ", top.path(), "/, which holds ",
                     list_of(top.names()), "; name their group or dataset with ",
                     the_option("stream"), ", or four datasets with ", the_option("columns"),
                     ", as in t=/a/time,x=/a/u,y=/a/v,p=/a/sign");
  }
  if (!named) {
    const std::string all = list_of(places);
    std::erase_if(places, [&](const hdf5_node& place) {
      return (stream != "left" && stream != "right") || !is_on_side(place, stream);
    });
    if (places.empty()) {
      fail<argument_error>(the_option("stream"), " is ", excerpt(stream), ", but the events of ",
                           file_name, " are in ", all);
    }
  }
  if (places.size() == 1) return places[0];
  if (places.size() == 2 && is_on_side(places[0], "left") && !is_on_side(places[0], "right") &&
      is_on_side(places[1], "right")) {
    warnings.push_back(compose("read ", places[0].path(), " and not ", places[1].path(),
                               "; choose left or right with ", the_option("stream")));
    return places[0];
  }
  fail<data_error>(file_name, " has events in ", list_of(places), "; choose one with ",
                   the_option("stream"));
}

}  // namespace densefold::detail

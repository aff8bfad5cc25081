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
  std::ranges::transform(dataset.type.fields, names.begin(), &stored_field::name);
  return names_all_fields(names);
}

/// The published layouts are tried first, since their files may also hold thousands of images.
std::vector<hdf5_node> usual_candidates_in(const hdf5_node& top) {
  std::vector<hdf5_node> candidates;
  for (const char* path : {"events", "CD/events", "davis/left/events", "davis/right/events",
                           "prophesee/left", "prophesee/right"}) {
    std::optional<hdf5_node> node = top.find(path);
    if (node && holds_events(*node)) candidates.push_back(std::move(*node));
  }
  return candidates;
}

/// Searches breadth first. Links may form a cycle, so the depth and the number of nodes are
/// limited.
std::vector<hdf5_node> all_candidates_in(const hdf5_node& top) {
  constexpr std::size_t max_depth = 8;
  std::size_t nodes_left = 10'000;
  if (holds_events(top)) return {top};
  std::vector<hdf5_node> candidates;
  for (std::deque<hdf5_node> groups{top}; !groups.empty(); groups.pop_front()) {
    const hdf5_node& group = groups.front();
    if (std::cmp_greater(std::ranges::count(group.path(), '/'), max_depth)) break;
    for (const std::string& name : group.names()) {
      if (nodes_left-- == 0) return candidates;
      if (group.links_outside(name)) continue;
      const std::optional<hdf5_node> node = group.find(name);
      if (node && holds_events(*node)) {
        candidates.push_back(*node);
      } else if (node && node->is_group()) {
        groups.push_back(*node);
      }
    }
  }
  return candidates;
}

std::string list_of(const std::vector<std::string>& names) {
  return names.empty() ? "nothing" : comma_list(names, excerpt, max_listed);
}

std::string list_of(const std::vector<hdf5_node>& candidates) {
  return comma_list(
      candidates, [](const hdf5_node& node) { return excerpt(node.path()); }, max_listed);
}

/// For example, "/davis/left/events" and "/event_cam_left" are on the side "left".
bool is_on_side(const hdf5_node& node, std::string_view side) {
  return contains(lower_case(node.path()), side);
}

}  // namespace

hdf5_node find_events(const hdf5_node& root, const std::string& stream,
                      std::vector<message>& warnings) {
  const std::string& file_name = root.file().input().name();
  const std::optional<hdf5_node> named = root.find(stream);
  const hdf5_node& top = named ? *named : root;
  if (!top.is_group()) return top;

  std::vector<hdf5_node> candidates = usual_candidates_in(top);
  if (candidates.empty()) candidates = all_candidates_in(top);
  if (candidates.empty()) {
    fail<data_error>(file_name, ": found no events in ", top.path(), "/, which holds ",
                     list_of(top.names()), "; name their group or dataset with ",
                     the_option("stream"), ", or four datasets with ", the_option("columns"),
                     ", as in t=/a/time,x=/a/u,y=/a/v,p=/a/sign");
  }
  if (!named) {
    const std::string all = list_of(candidates);
    std::erase_if(candidates, [&](const hdf5_node& node) {
      return (stream != "left" && stream != "right") || !is_on_side(node, stream);
    });
    if (candidates.empty()) {
      fail<argument_error>(the_option("stream"), " is ", excerpt(stream), ", but the events of ",
                           file_name, " are in ", all);
    }
  }
  if (candidates.size() == 1) return candidates[0];
  if (candidates.size() == 2 && is_on_side(candidates[0], "left") &&
      !is_on_side(candidates[0], "right") && is_on_side(candidates[1], "right")) {
    warnings.push_back(compose("read ", candidates[0].path(), " and not ", candidates[1].path(),
                               "; choose left or right with ", the_option("stream")));
    return candidates[0];
  }
  fail<data_error>(file_name, " has events in ", list_of(candidates), "; choose one with ",
                   the_option("stream"));
}

}  // namespace densefold::detail

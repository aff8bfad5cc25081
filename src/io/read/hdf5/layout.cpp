#include "io/read/hdf5/layout.hpp"

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"
#include "densefold/error.hpp"
#include "io/read/diagnostics.hpp"
#include "io/read/event_source.hpp"
#include "io/read/hdf5/objects.hpp"
#include "io/read/tables/column_names.hpp"
#include "io/read/text/text_fields.hpp"

namespace densefold::detail {
namespace {

const input_file& input_of(const hdf5_node& node) { return node.file().input(); }

std::vector<std::string> field_names(const hdf5_dataset& records) {
  std::vector<std::string> names(records.type.fields.size());
  std::ranges::transform(records.type.fields, names.begin(), &stored_field::name);
  return names;
}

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
  return names_all_fields(field_names(dataset));
}

/// MATLAB's users give a matrix of events any name. What its cells hold is under "#refs#".
bool is_matlab_matrix(const hdf5_node& node) {
  if (!node.is_dataset() || node.text("MATLAB_class").empty() || contains(node.path(), "#")) {
    return false;
  }
  const std::vector<std::uint64_t> shape = hdf5_dataset(node).space.shape;
  return event_axis_of(shape) && std::ranges::min(shape) > 1;
}

/// The published layouts are tried first, since their files may also hold thousands of images.
std::vector<hdf5_node> usual_candidates_in(const hdf5_node& top) {
  std::vector<hdf5_node> candidates;
  for (const char* path : {"events", "CD/events", "davis/left/events", "davis/right/events",
                           "prophesee/left", "prophesee/right", "TD"}) {
    std::optional<hdf5_node> node = top.find(path);
    if (node && holds_events(*node)) candidates.push_back(std::move(*node));
  }
  return candidates;
}

/// Searches breadth first. Links may form a cycle, so the depth and the number of nodes are
/// limited.
std::vector<hdf5_node> all_candidates_in(const hdf5_node& top, bool (*fits)(const hdf5_node&)) {
  constexpr std::size_t max_depth = 8;
  std::size_t nodes_left = 10'000;
  if (fits(top)) return {top};
  std::vector<hdf5_node> candidates;
  for (std::deque<hdf5_node> groups{top}; !groups.empty(); groups.pop_front()) {
    const hdf5_node& group = groups.front();
    if (std::cmp_greater(std::ranges::count(group.path(), '/'), max_depth)) break;
    for (const std::string& name : group.names()) {
      if (nodes_left-- == 0) return candidates;
      if (group.links_outside(name)) continue;
      const std::optional<hdf5_node> node = group.find(name);
      if (node && fits(*node)) {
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

/// The dataset or the group of columns that holds the events. `stream` is the option of that name.
/// Throws if there is none, or if there are several and nothing chooses one.
hdf5_node find_events(const hdf5_node& root, const std::string& stream,
                      std::vector<message>& warnings) {
  const std::string& file_name = input_of(root).name();
  const std::optional<hdf5_node> named = root.find(stream);
  const hdf5_node& top = named ? *named : root;
  if (!top.is_group()) return top;

  std::vector<hdf5_node> candidates = usual_candidates_in(top);
  if (candidates.empty()) candidates = all_candidates_in(top, holds_events);
  if (candidates.empty()) candidates = all_candidates_in(top, is_matlab_matrix);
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

using shared_dataset = std::shared_ptr<const hdf5_dataset>;

shared_dataset open_dataset(const hdf5_node& node) {
  if (!node.is_dataset()) {
    fail<data_error>(input_of(node).name(), ": ", node.path(), " is not a dataset");
  }
  // In place of an empty array, MATLAB stores its shape.
  if (node.integers("MATLAB_empty")) {
    fail<data_error>(input_of(node).name(), ": ", node.path(), " is empty");
  }
  return std::make_shared<hdf5_dataset>(node);
}

[[noreturn]] void refuse_shape(const hdf5_dataset& dataset, std::string_view expected) {
  fail<data_error>(input_of(dataset.node).name(), ": ", dataset.node.path(), " holds ",
                   dataset.has_records() ? "records" : "values", " of shape (",
                   comma_list(dataset.space.shape), "); expected ", expected);
}

hdf5_column required_column(const hdf5_node& group, std::string_view path) {
  if (const std::optional<hdf5_node> node = group.find(path)) return as_column(*node);
  fail<data_error>(input_of(group).name(), " has nothing at ", excerpt(path), " in ", group.path(),
                   "/");
}

column_sample first_values_of(const hdf5_column& column) {
  chunk_scratch scratch;
  column_sample sample;
  for (std::uint64_t row = 0; row < std::min<std::uint64_t>(column.rows(), sample_size);
       row += column.rows_per_chunk()) {
    const column_sample more = sample_of(column.values_in(column.load(row, scratch), scratch));
    sample.insert(sample.end(), more.begin(), more.end());
  }
  return sample;
}

column_indices indices_among(const input_file& file, const std::vector<std::string>& names,
                             std::string_view option) {
  if (!option.empty()) return indices_by_option(file, option, names.size());
  return indices_by_name(file, std::vector<std::string_view>(names.begin(), names.end()));
}

std::vector<hdf5_column> columns_of_group(const hdf5_node& group, std::string_view option) {
  const std::vector<std::string> names = group.names();
  std::vector<hdf5_column> columns;
  for (const std::size_t index : indices_among(input_of(group), names, option)) {
    columns.push_back(required_column(group, names[index]));
  }
  return columns;
}

std::vector<hdf5_column> columns_of_records(const shared_dataset& records,
                                            std::string_view option) {
  const std::vector<std::string> names = field_names(*records);
  std::vector<hdf5_column> columns;
  for (const std::size_t index : indices_among(input_of(records->node), names, option)) {
    columns.emplace_back(records, index);
  }
  return columns;
}

bool is_mvsec(const hdf5_dataset& dataset) {
  const std::string& path = dataset.node.path();
  return (path == "/davis/left/events" || path == "/davis/right/events") &&
         dataset.type.fields.at(0).type == dtype::float64 && dataset.space.shape.back() == 4;
}

std::vector<hdf5_column> columns_of_matrix(const shared_dataset& matrix, std::string_view option) {
  const input_file& file = input_of(matrix->node);
  const std::vector<std::uint64_t>& shape = matrix->space.shape;
  const std::optional<unsigned> event_axis = event_axis_of(shape);
  if (matrix->has_records() || !event_axis) {
    refuse_shape(*matrix, "N records with the fields t, x, y and p, or N x 4 or 4 x N numbers");
  }
  const unsigned row_axis = *event_axis;
  const std::size_t num_lines = shape[1 - row_axis];
  const auto line = [&](std::size_t i) { return hdf5_column(matrix, 0, row_axis, i); };
  column_indices indices{2, 0, 1, 3};
  if (!option.empty()) {
    indices = indices_by_option(file, option, num_lines);
  } else if (!is_mvsec(*matrix) && shape[row_axis] > 0) {
    std::vector<column_sample> samples(num_lines);
    for (std::size_t i = 0; i < num_lines; ++i) samples[i] = first_values_of(line(i));
    indices = indices_by_value(file, samples);
  }
  return {line(indices[0]), line(indices[1]), line(indices[2]), line(indices[3])};
}

/// From an option such as "t=/a/time,x=/a/u,y=/a/v,p=/a/sign".
std::vector<hdf5_column> columns_by_path(const hdf5_node& root, const io::open_options& options) {
  std::array<std::string_view, 4> paths;
  std::size_t count = 0;
  for (std::string_view rest = options.columns; !rest.empty(); ++count) {
    const std::string_view item = trimmed(rest.substr(0, rest.find(',')));
    rest.remove_prefix(std::min(rest.find(','), rest.size() - 1) + 1);
    const std::size_t field = item.find('=') == 1 ? field_letters.find(item[0]) : item.npos;
    if (field != item.npos) paths[field] = item.substr(2);
  }
  if (count != paths.size() || std::ranges::count(paths, "") > 0) {
    fail<argument_error>(
        the_option("columns"), " is ", excerpt(options.columns),
        "; expected a dataset for each of t, x, y and p, as in t=/a/time,x=/a/u,y=/a/v,p=/a/sign");
  }
  std::vector<hdf5_column> columns;
  for (const std::string_view path : paths) {
    const bool is_whole = path.starts_with('/') || options.stream.empty();
    columns.push_back(required_column(root, concat(is_whole ? "" : options.stream + '/', path)));
  }
  return columns;
}

std::vector<hdf5_column> choose_columns(const hdf5_node& root, const io::open_options& options,
                                        std::vector<message>& warnings) {
  if (contains(options.columns, "=")) return columns_by_path(root, options);
  const hdf5_node events = find_events(root, options.stream, warnings);
  if (events.is_group()) return columns_of_group(events, options.columns);
  const shared_dataset dataset = open_dataset(events);
  return dataset->has_records() && dataset->space.shape.size() == 1
             ? columns_of_records(dataset, options.columns)
             : columns_of_matrix(dataset, options.columns);
}

const hdf5_column* first_of_other_length(const std::vector<hdf5_column>& columns) {
  const auto found = std::ranges::find_if(
      columns, [&](const hdf5_column& column) { return column.rows() != columns[0].rows(); });
  return found == columns.end() ? nullptr : &*found;
}

/// The values of the dataset of that name, or else of the attribute. Nothing if there is neither,
/// and empty unless they are at most four whole numbers, each within `time_scale::limit_us` of 0.
std::optional<std::vector<std::int64_t>> integers_in(const hdf5_node& group, const char* name) {
  const std::optional<hdf5_node> node = group.find(name);
  if (!node || !node->is_dataset()) return group.integers(name);
  const shared_dataset dataset = open_dataset(*node);
  std::vector<std::int64_t> values;
  if (dataset->space.shape.size() > 1 || dataset->space.num_elements() > 4 ||
      !dataset->type.fields[0].type) {
    return values;
  }
  integer_lookup column{hdf5_column(dataset)};
  values.resize(column.rows());
  try {
    for (std::size_t row = 0; row < values.size(); ++row) {
      if (!column.has_integer_at(row)) return std::vector<std::int64_t>();
      values[row] = column[row];
    }
  } catch (const truncation_error&) {
    fail<truncation_error>(input_of(group).name(), " was cut short before ", node->path());
  }
  return values;
}

std::optional<std::int64_t> time_offset_of(const hdf5_layout& layout) {
  for (const hdf5_node& group : layout.groups) {
    const std::optional<std::vector<std::int64_t>> offset = integers_in(group, "t_offset");
    if (!offset) continue;
    if (offset->size() == 1) return offset->front();
    fail<data_error>(input_of(group).name(), ": ", group.path(),
                     "/t_offset is not a whole number of microseconds");
  }
  return std::nullopt;
}

/// Metavision writes the attribute as text.
std::int64_t metavision_shift_of(const hdf5_node& root) {
  constexpr std::string_view name = "time_shift";
  const std::optional<std::vector<std::int64_t>> numbers = root.integers(name);
  if (!numbers) return 0;
  if (numbers->size() == 1) return numbers->front();
  const std::optional<decimal> written = decimal::parse(root.text(name));
  const std::optional<decimal::rounded> shift =
      written ? written->times_power_of_ten(0) : std::nullopt;
  if (shift) return shift->value;
  fail<data_error>(input_of(root).name(), ": the attribute time_shift is not a number");
}

std::optional<io::time_unit> stated_unit(const hdf5_layout& layout, bool has_offset) {
  const hdf5_column& times = layout.columns[t_field];
  const hdf5_node& node = times.dataset().node;
  for (const std::string& name :
       {std::string(times.name()), node.text("unit"), node.text("units")}) {
    if (const std::optional<io::time_unit> unit = unit_by_name(input_of(node), name)) return unit;
  }
  if (is_mvsec(times.dataset())) return io::time_unit::s;
  const bool is_published_layout =
      has_offset || node.path() == "/CD/events" || node.path().starts_with("/prophesee/");
  if (is_published_layout && !is_float(times.type())) return io::time_unit::us;
  return std::nullopt;
}

/// A width and a height, if the group has anything to say about them.
std::optional<std::vector<std::int64_t>> sensor_sides_in(const hdf5_node& group) {
  if (const std::string geometry = group.text("geometry"); contains(geometry, "x")) {
    const std::size_t by = geometry.find('x');
    return {{small_number(geometry.substr(0, by)), small_number(geometry.substr(by + 1))}};
  }
  auto sides = integers_in(group, "width");
  if (const auto height = sides ? integers_in(group, "height") : std::nullopt; sides && height) {
    sides->insert(sides->end(), height->begin(), height->end());
    return sides;
  }
  // event_utils stores an image's shape: height, width and perhaps channels.
  if (const auto shape = integers_in(group, "sensor_resolution"); shape && shape->size() >= 2) {
    return {{(*shape)[1], (*shape)[0]}};
  }
  const std::optional<hdf5_node> calibration = group.find("calib");  // M3ED
  return calibration ? integers_in(*calibration, "resolution") : std::nullopt;
}

void find_sensor(hdf5_layout& layout) {
  for (const hdf5_node& group : layout.groups) {
    const std::optional<std::vector<std::int64_t>> sides = sensor_sides_in(group);
    if (!sides) continue;
    if (sides->size() == 2) layout.sensor = sensor_if_valid((*sides)[0], (*sides)[1]);
    if (layout.sensor) return;
    layout.warnings.push_back("ignored a malformed sensor size in " + group.path() + "/");
  }
}

}  // namespace

hdf5_layout::hdf5_layout(const hdf5_node& root, const io::open_options& options) {
  const hdf5_file& file = root.file();
  columns = choose_columns(root, options, warnings);
  const hdf5_column& times = columns[t_field];
  if (const hdf5_column* odd = first_of_other_length(columns)) {
    fail<data_error>(file.input().name(), ": ", times.dataset().node.path(), " has ",
                     counted(times.rows(), "row"), ", but ", odd->dataset().node.path(), " has ",
                     odd->rows());
  }
  groups = {times.dataset().node.parent()};
  while (!groups.back().path().empty()) groups.push_back(groups.back().parent());

  const std::optional<std::int64_t> offset = time_offset_of(*this);
  offset_us = offset.value_or(0);
  const auto unit = options.time_unit ? options.time_unit : stated_unit(*this, offset.has_value());
  if (options.shift_time) offset_us -= metavision_shift_of(root);
  const auto sample = [this](event_field field) { return first_values_of(columns[field]); };
  scale = unit ? time_scale{*unit} : time_scale{unit_by_value(file.input(), sample), true};
  // Prophesee's polarities are 0 and 1, and their chunks are slow to decode.
  if (times.dataset().node.path() != "/CD/events") polarities = polarity_code_of(sample(p_field));
  if (file.is_unclosed()) {
    warnings.emplace_back("the file was not closed, so its end may be missing");
  }
  try {
    find_sensor(*this);
    if (const std::optional<hdf5_node> table = find_nearby("EXT_TRIGGER/events")) {
      triggers = columns_named(*table, {"t", "id", "p"});
      if (triggers.empty()) warnings.push_back("ignored " + table->path() + ", which is malformed");
    }
  } catch (const truncation_error&) {  // NOLINT(bugprone-empty-catch): the source warns of the cut
  }
}

std::optional<hdf5_node> hdf5_layout::find_nearby(std::string_view path) const {
  for (const hdf5_node& group : groups) {
    if (std::optional<hdf5_node> node = group.find(path)) return node;
  }
  return std::nullopt;
}

std::vector<hdf5_column> columns_named(const hdf5_node& table,
                                       std::initializer_list<std::string_view> names) {
  const shared_dataset records = table.is_dataset() ? open_dataset(table) : nullptr;
  std::vector<hdf5_column> columns;
  for (const std::string_view name : names) {
    if (records) {
      const auto field = std::ranges::find(records->type.fields, name, &stored_field::name);
      if (field == records->type.fields.end() || records->space.shape.size() != 1) return {};
      columns.emplace_back(records, field - records->type.fields.begin());
    } else if (const std::optional<hdf5_node> node = table.find(name)) {
      columns.push_back(as_column(*node));
    } else {
      return {};
    }
  }
  if (first_of_other_length(columns) != nullptr) return {};
  return columns;
}

hdf5_column as_column(const hdf5_node& node) {
  const shared_dataset dataset = open_dataset(node);
  const std::vector<std::uint64_t>& shape = dataset->space.shape;
  const bool is_line = shape.size() == 1 || (shape.size() == 2 && std::ranges::count(shape, 1) > 0);
  if (!is_line || dataset->has_records()) refuse_shape(*dataset, "one number for each event");
  return hdf5_column(dataset, 0, shape.size() == 2 && shape[1] != 1 ? 1 : 0);
}

}  // namespace densefold::detail

// NumPy's .npz: a ZIP archive of .npy files. One holds all the events, or each holds a column.

#include <algorithm>

#include "base/text.hpp"
#include "io/read/compressed/wrapped_source.hpp"
#include "io/read/formats.hpp"
#include "io/read/tables/column_source.hpp"

namespace densefold::detail {
namespace {

/// The arrays of an archive, by the names that NumPy gives them.
struct npz_contents {
  explicit npz_contents(std::vector<zip_member> arrays) : members(std::move(arrays)) {
    for (const zip_member& each : members) {
      names.emplace_back(each.name.data(), each.name.size() - std::string_view(".npy").size());
    }
  }

  const zip_member* find(std::string_view name) const {
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? nullptr : &members[found - names.begin()];
  }

  std::string listing() const { return excerpt(comma_list(names)); }

  std::vector<zip_member> members;
  std::vector<std::string_view> names;
};

/// From members `width` and `height`, each a single number.
std::optional<events::sensor_size> npz_sensor(const input_file& file,
                                              const npz_contents& contents) {
  const auto side = [&](const std::string& name) -> int {
    const zip_member* member = contents.find(name);
    if (member == nullptr) return 0;
    std::optional<column_file> column = column_file::from_npy(open_zip_member(file, *member), name);
    if (!column || column->size() != 1) return 0;
    const column_sample value = column->first_values();
    column->finish();
    return !value.empty() && value[0] >= 1 && value[0] <= UINT16_MAX ? static_cast<int>(value[0])
                                                                     : 0;
  };
  return sensor_if_valid(side("width"), side("height"));
}

std::vector<column_file> npz_columns(const input_file& file, const npz_contents& contents,
                                     std::string_view option) {
  std::vector<column_file> columns;
  for (const std::size_t index : option.empty()
                                     ? indices_by_name(file, contents.names)
                                     : indices_by_option(file, option, contents.names.size())) {
    const zip_member& member = contents.members[index];
    std::optional<column_file> column =
        column_file::from_npy(open_zip_member(file, member), member.name);
    if (!column) {
      fail<data_error>(
          file.name(), ", member ", excerpt(member.name),
          " is not a column; expected one integer, bool, float32 or float64 for each event");
    }
    columns.push_back(*std::move(column));
  }
  return columns;
}

class npz_columns_source final : public column_source {
 public:
  npz_columns_source(input_file& file, const npz_contents& contents,
                     const io::open_options& options)
      : column_source(file, "npz", npz_columns(file, contents, options.columns), options) {
    sensor_ = npz_sensor(file, contents);
  }

 private:
  /// The archive is whole, so a short member is damaged rather than cut.
  void check_end(const column_file* short_column) override {
    if (short_column != nullptr) {
      fail_as_damaged(short_column->file(), short_column->file().position_bytes(),
                      "it ends before the values that its header claims");
    }
    std::uint64_t rest = 0;
    for (column_file& column : columns_) rest += column.finish();
    if (rest > 0) warn(concat("ignored ", counted(rest, "byte"), " after the arrays"));
  }
};

/// The member that holds all the events. Null if each column is a member of its own.
const zip_member* member_with_all_events(const input_file& file, const npz_contents& contents,
                                         const io::open_options& options) {
  if (!options.stream.empty()) {
    if (const zip_member* chosen = contents.find(options.stream)) return chosen;
    fail<argument_error>(the_option("stream"), " is ", excerpt(options.stream), "; the members of ",
                         file.name(), " are ", contents.listing());
  }
  const column_names names = contents.names;
  if (names.size() == 1) return contents.members.data();
  if (count_named_fields(names) == 4) return nullptr;
  const auto is_events = [](std::string_view name) {
    const std::string lower = lower_case(name);
    return contains(lower, "events") || lower == "event" || lower == "event_data";
  };
  if (std::ranges::count_if(names, is_events) == 1) {
    return contents.find(*std::ranges::find_if(names, is_events));
  }
  if (!options.columns.empty()) return nullptr;
  fail<data_error>(file.name(), " has the members ", contents.listing(),
                   "; name the one with the events with ", the_option("stream"),
                   ", or say what each holds with ", the_option("columns"),
                   ", as in _,t,x,y,p, where _ skips one");
}

}  // namespace

std::unique_ptr<event_source> open_npz(input_file& archive, std::vector<zip_member> arrays,
                                       const io::open_options& options) {
  check_options_apply(archive, {.what = "a NumPy .npz file", .is_table = true, .has_streams = true},
                      options);
  const npz_contents contents(std::move(arrays));
  const zip_member* member = member_with_all_events(archive, contents, options);
  if (member == nullptr) return std::make_unique<npz_columns_source>(archive, contents, options);
  io::open_options inner = options;
  inner.stream.clear();
  return open_in_zip(archive, *member, inner, "npz", npz_sensor(archive, contents));
}

}  // namespace densefold::detail

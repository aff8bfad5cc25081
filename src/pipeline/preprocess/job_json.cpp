#include "pipeline/preprocess/job_json.hpp"

#include <cstring>

#include "base/errors.hpp"
#include "events/filter/transform.hpp"
#include "events/representations/descriptor.hpp"
#include "io/boxes/box_filter.hpp"
#include "pipeline/preprocess/presets.hpp"

namespace densefold::preprocess {
namespace {

using detail::transform_tables;

// `each_option` calls `visit(name, member)` for each member of a struct of options. The structured
// bindings stop compiling when a struct gains a member, so none can drop out of the records.

template <class T, class Struct>
concept maybe_const = std::is_same_v<std::remove_const_t<T>, Struct>;

#define DENSEFOLD_EACH_OPTION(type, ...)                           \
  void each_option(maybe_const<type> auto& options, auto& visit) { \
    auto& [__VA_ARGS__] = options;                                 \
    visit_named(#__VA_ARGS__, visit, __VA_ARGS__);                 \
  }

/// Calls `visit` with each member and its name. The names are separated by ", ".
void visit_named(std::string_view names, auto& visit, auto&... members) {
  const auto next_name = [&] {
    std::string name(names.substr(0, names.find(',')));
    names.remove_prefix(std::min(names.size(), name.size() + 2));
    return name;
  };
  (visit(next_name(), members), ...);
}

DENSEFOLD_EACH_OPTION(events::sensor_size, width, height)
DENSEFOLD_EACH_OPTION(events::windowing, list, duration_us, count, ends_us, step)
DENSEFOLD_EACH_OPTION(events::input_rules, outside_sensor, time_jump, max_backstep_us, max_gap_us)
DENSEFOLD_EACH_OPTION(transform_tables, sensor, remap, table)
DENSEFOLD_EACH_OPTION(detail::remap, size, has_mask, flips_polarity)
DENSEFOLD_EACH_OPTION(io::event_filters, sort, denoise_us, refractory_us, hot_pixel_hz,
                      reverse_time)
// A job leaves `threads` at 0, and zeros are left out of the JSON.
DENSEFOLD_EACH_OPTION(io::open_options, columns, time_unit, sensor, stream, threads, shift_time,
                      input_format, one_based)
#undef DENSEFOLD_EACH_OPTION

/// A result's `memory` is always the host's.
void each_option(events::representation& what, auto& visit) {
  auto [sensor, start_us, end_us, windows, transform, convention, memory, rules, dtype] =
      detail::shared_in(what);
  visit_named("sensor, start_us, end_us, windows, transform, convention, rules", visit, sensor,
              start_us, end_us, windows, transform, convention, rules);
  if (dtype != nullptr) visit("dtype", *dtype);
  for (const detail::parameter& own : detail::descriptor_of(what).parameters) {
    const auto visit_member = [&]<class T>(T* value) {
      if constexpr (std::is_same_v<T, std::uint8_t>) {
        std::string choice(*value == 0 ? "" : own.choices.at(*value));
        visit(std::string(own.name), choice);
        *value = choice.empty() ? 0 : detail::place_among(own.choices, choice);
      } else {
        visit(std::string(own.name), *value);
      }
    };
    std::visit(visit_member, own.in(what));
  }
}

template <class T>
concept json_scalar = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;
template <class T>
concept number_array = requires(T values) { values.data(); } && !json_scalar<T>;
template <class T>
concept optional_option = requires(T value) { value.has_value(); };

struct option_writer {
  template <class T>
  static json encode(const T& value) {
    if constexpr (json_scalar<T>) {
      return value;
    } else if constexpr (std::is_same_v<T, dtype>) {
      return to_string(value);
    } else if constexpr (std::is_enum_v<T>) {
      return name_in(value);
    } else if constexpr (optional_option<T>) {
      return value ? encode(*value) : json();
    } else if constexpr (number_array<T>) {
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(value.data());
      return json::binary({bytes, bytes + std::span(value).size_bytes()});
    } else if constexpr (std::is_same_v<T, events::transform>) {
      return encode(transform_tables::of(value));
    } else {
      option_writer members;
      each_option(value, members);
      return std::move(members.object);
    }
  }

  template <class T>
  void operator()(const std::string& name, const T& value) {
    if constexpr (number_array<T>) {
      if (value.empty()) return;
    } else if constexpr (json_scalar<T> || std::is_enum_v<T>) {
      if (value == T{}) return;
    }
    put(name, encode(value));
  }

  void put(const std::string& name, json value) {
    if (!value.is_null()) object[name] = std::move(value);
  }

  json object;
};

struct option_reader {
  /// `stored` is null for what was left out.
  template <class T>
  void decode(const json& stored, T& value) const {
    if constexpr (std::is_same_v<T, events::transform>) {
      transform_tables tables;
      decode(stored, tables);
      value = stored.is_null() ? T{} : transform_tables::wrap(std::move(tables));
    } else if constexpr (json_scalar<T>) {
      value = stored.is_null() ? T{} : stored.get<T>();
    } else if constexpr (std::is_same_v<T, dtype>) {
      value = parse_dtype(stored.get<std::string>());
    } else if constexpr (std::is_enum_v<T>) {
      value = stored.is_null() ? T{} : named<T>(stored.get<std::string>());
    } else if constexpr (optional_option<T>) {
      stored.is_null() ? value.reset() : decode(stored, value.emplace());
    } else if constexpr (number_array<T>) {
      if (stored.is_null()) return;
      const std::vector<std::uint8_t>& bytes = stored.get_binary();
      std::vector<typename T::value_type> values(bytes.size() / sizeof value[0]);
      std::memcpy(values.data(), bytes.data(), std::span(values).size_bytes());
      const auto kept = owner.keep(std::move(values));
      value = T(kept.begin(), kept.end());
    } else {
      const option_reader members{stored, owner};
      each_option(value, members);
    }
  }

  template <class T>
  void operator()(const std::string& name, T& value) const {
    decode(member(name), value);
  }

  const json& member(const std::string& name) const {
    static const json absent;
    return object.contains(name) ? object[name] : absent;
  }

  const json& object;
  owned_representation& owner;
};

}  // namespace

json to_parameters(events::representation what) {
  option_writer all;
  each_option(what, all);
  all.object["representation"] = detail::descriptor_of(what).name;
  return std::move(all.object);
}

std::string describe_options(const events::representation& what) {
  return to_parameters(what).dump();
}

json to_parameters(const job& whole, const events::representation& what) {
  option_writer all;
  all.object = to_parameters(what);
  all("preset", whole.preset);
  all("format", whole.container);
  all("reading", whole.reading);
  all("filters", whole.filters);
  return std::move(all.object);
}

void take_parameters(const json& parameters, job& whole) {
  const option_reader all{parameters, whole.tensor};
  whole.tensor.options =
      detail::find_representation(parameters.at("representation").get<std::string>());
  each_option(whole.tensor.options, all);
  all("preset", whole.preset);
  all("format", whole.container);
  all("reading", whole.reading);
  all("filters", whole.filters);
}

}  // namespace densefold::preprocess

// Jobs, tasks and outcomes between processes: arrays in CBOR, whose strings may be any bytes, as
// those of a path may.

namespace densefold {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(message::mention, role, name, begin, end)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(message, text, mentions)

}  // namespace densefold

namespace densefold::preprocess {
namespace {

/// A list of values in CBOR, after the version of densefold that packed them.
class parcel {
 public:
  template <class... Parts>
  static std::string of(const Parts&... parts) {
    const std::vector<std::uint8_t> bytes = json::to_cbor(json::array({version(), parts...}));
    return {bytes.begin(), bytes.end()};
  }

  explicit parcel(std::string_view bytes) : parts_(json::from_cbor(bytes)) {
    std::string senders;
    take(senders);
    if (senders == version()) return;
    detail::fail<argument_error>("the job is from densefold ", senders, ", but this is ",
                                 version());
  }

  template <class... Parts>
  void take(Parts&... parts) {
    ((parts = parts_.at(next_++).get<Parts>()), ...);
  }

 private:
  json parts_;
  std::size_t next_ = 0;
};

}  // namespace

std::string pack(const job& whole) {
  return parcel::of(to_parameters(whole, whole.tensor.options),
                    std::vector<std::string>(whole.inputs.begin(), whole.inputs.end()),
                    whole.output.native(), whole.match, whole.times_pattern, whole.map_pattern,
                    whole.mask_path, whole.overwrites, whole.is_dry_run,
                    whole.max_output_bytes.value_or(0), whole.stall_timeout.count(),
                    whole.labels_pattern, whole.step_us.value_or(0),
                    whole.box_filter ? name_in(*whole.box_filter) : "");
}

job unpack_job(std::string_view bytes) {
  job whole;
  json parameters;
  std::vector<std::string> inputs;
  std::string output, box_filter;
  std::uint64_t max_output_bytes = 0;
  std::int64_t stall_timeout_us = 0, step_us = 0;
  parcel(bytes).take(parameters, inputs, output, whole.match, whole.times_pattern,
                     whole.map_pattern, whole.mask_path, whole.overwrites, whole.is_dry_run,
                     max_output_bytes, stall_timeout_us, whole.labels_pattern, step_us, box_filter);
  if (step_us != 0) whole.step_us = step_us;
  if (!box_filter.empty()) whole.box_filter = named<io::box_filter>(box_filter);
  if (max_output_bytes != 0) whole.max_output_bytes = max_output_bytes;
  whole.stall_timeout = std::chrono::microseconds(stall_timeout_us);
  take_parameters(parameters, whole);
  whole.inputs.assign(inputs.begin(), inputs.end());
  whole.output = output;
  return whole;
}

std::string pack(const task& part) {
  return parcel::of(part.input.native(), part.name, part.output_root.native(), part.times.native(),
                    part.map.native(), part.labels.native(), part.input_bytes,
                    part.is_in_labelled_split);
}

task unpack_task(std::string_view bytes) {
  std::string input, name, output_root, times, map, labels;
  std::uint64_t input_bytes = 0;
  bool is_in_labelled_split = false;
  parcel(bytes).take(input, name, output_root, times, map, labels, input_bytes,
                     is_in_labelled_split);
  return {input, name, output_root, times, map, labels, input_bytes, is_in_labelled_split};
}

std::string pack(const outcome& done) {
  return parcel::of(pack(done.task), done.output.native(), done.status, done.reason, done.warnings,
                    done.shape, done.dtype, done.output_bytes, done.num_events);
}

outcome unpack_outcome(std::string_view bytes) {
  outcome done;
  std::string part, output;
  parcel(bytes).take(part, output, done.status, done.reason, done.warnings, done.shape, done.dtype,
                     done.output_bytes, done.num_events);
  done.task = unpack_task(part);
  done.output = output;
  return done;
}

}  // namespace densefold::preprocess

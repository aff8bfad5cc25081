#include "pipeline/preprocess/options_json.hpp"

#include <cstring>

#include "events/filter/transform.hpp"
#include "pipeline/preprocess/names.hpp"

namespace densefold::preprocess {
namespace {

using detail::transform_tables;

/// Calls `visit(name, member)` for each member of any of the structs of options. A result's
/// `memory` is always the host's, and `threads` change nothing.
template <class Options, class Visitor>
void each_option(Options& options, Visitor& visit) {
#define DENSEFOLD_OPTION(name) \
  if constexpr (requires { options.name; }) visit(#name, options.name)
  DENSEFOLD_OPTION(sensor);
  DENSEFOLD_OPTION(bins);
  DENSEFOLD_OPTION(bits);
  DENSEFOLD_OPTION(cell_size);
  DENSEFOLD_OPTION(convention);
  DENSEFOLD_OPTION(count);
  DENSEFOLD_OPTION(count_bins);
  DENSEFOLD_OPTION(cutoff);
  DENSEFOLD_OPTION(decay);
  DENSEFOLD_OPTION(depth);
  DENSEFOLD_OPTION(dtype);
  DENSEFOLD_OPTION(end_us);
  DENSEFOLD_OPTION(frames);
  DENSEFOLD_OPTION(keep_partial);
  DENSEFOLD_OPTION(max_age_us);
  DENSEFOLD_OPTION(merge_polarities);
  DENSEFOLD_OPTION(normalize);
  DENSEFOLD_OPTION(only_last_quadrant);
  DENSEFOLD_OPTION(overlap);
  DENSEFOLD_OPTION(patch_size);
  DENSEFOLD_OPTION(rectify_map);
  DENSEFOLD_OPTION(rules);
  DENSEFOLD_OPTION(start_us);
  DENSEFOLD_OPTION(tau_us);
  DENSEFOLD_OPTION(times_us);
  DENSEFOLD_OPTION(transform);
  DENSEFOLD_OPTION(window_us);
  DENSEFOLD_OPTION(windows);
  DENSEFOLD_OPTION(wraps);
  // windowing
  DENSEFOLD_OPTION(duration_us);
  DENSEFOLD_OPTION(ends_us);
  DENSEFOLD_OPTION(list);
  DENSEFOLD_OPTION(step);
  // input_rules
  DENSEFOLD_OPTION(max_backstep_us);
  DENSEFOLD_OPTION(max_gap_us);
  DENSEFOLD_OPTION(outside_sensor);
  DENSEFOLD_OPTION(time_jump);
  // open_options
  DENSEFOLD_OPTION(columns);
  DENSEFOLD_OPTION(shift_time);
  DENSEFOLD_OPTION(stream);
  DENSEFOLD_OPTION(time_unit);
  // sensor_size, transform_tables and remap
  DENSEFOLD_OPTION(width);
  DENSEFOLD_OPTION(height);
  DENSEFOLD_OPTION(remap);
  DENSEFOLD_OPTION(table);
  DENSEFOLD_OPTION(size);
  DENSEFOLD_OPTION(has_mask);
  DENSEFOLD_OPTION(flips_polarity);
#undef DENSEFOLD_OPTION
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
  void operator()(const char* name, const T& value) {
    if constexpr (number_array<T>) {
      if (value.empty()) return;
    } else if constexpr (json_scalar<T> || std::is_enum_v<T>) {
      if (value == T{}) return;
    }
    put(name, encode(value));
  }

  void put(const char* name, json value) {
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
  void operator()(const char* name, T& value) const {
    decode(member(name), value);
  }

  const json& member(const char* name) const {
    static const json absent;
    return object.contains(name) ? object[name] : absent;
  }

  const json& object;
  owned_representation& owner;
};

template <std::size_t... Index>
events::representation default_options(std::size_t index, std::index_sequence<Index...> /*all*/) {
  return std::array{events::representation(std::in_place_index<Index>)...}[index];
}

}  // namespace

events::representation parse_representation(std::string_view name) {
  return default_options(detail::place_among(representation_names, name),
                         std::make_index_sequence<representation_names.size()>());
}

json to_parameters(const events::representation& what) {
  json all = std::visit([](const auto& options) { return option_writer::encode(options); }, what);
  all["representation"] = representation_names[what.index()];
  return all;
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
  return std::move(all.object);
}

void take_parameters(const json& parameters, job& whole) {
  const option_reader all{parameters, whole.tensor};
  whole.tensor.options = parse_representation(parameters.at("representation").get<std::string>());
  std::visit([&](auto& options) { each_option(options, all); }, whole.tensor.options);
  all("preset", whole.preset);
  all("format", whole.container);
  all("reading", whole.reading);
}

}  // namespace densefold::preprocess

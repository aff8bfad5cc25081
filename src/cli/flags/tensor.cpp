#include "cli/flags/tensor.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "base/choice_names.hpp"
#include "cli/flags/values.hpp"
#include "events/representations/descriptor.hpp"
#include "pipeline/checks.hpp"

namespace densefold::cli {
namespace {

using detail::concat;
using detail::parameter;

template <class T>
T parse_in_range(std::string_view text, const parameter& own) {
  // Where Python's None stands for a number, no greater one has any meaning.
  const std::int64_t greatest =
      own.none ? *own.none : std::min<std::int64_t>(own.greatest, std::numeric_limits<T>::max());
  T number = 0;
  const char* const end = std::to_address(text.end());
  const bool is_too_large =
      std::from_chars(std::to_address(text.begin()), end, number).ptr == end &&
      number > own.greatest;
  // A number that is too large is passed on, so that the library words the error as in Python.
  return is_too_large ? number : parse_integer(text, own.least, greatest);
}

/// Makes the flag of a parameter, by the type of its member.
struct flag_maker {
  flag operator()(bool* value) const {
    return make("", {}, [value](auto) { *value = true; });
  }

  flag operator()(std::optional<bool>* value) const {
    return make("ACTION", {}, [value, names = own.choices](auto text) {
      *value = parse_choice<bool>(text, {{names[0], false}, {names[1], true}});
    });
  }

  flag operator()(std::uint8_t* value) const {
    return make("KIND", own.choices.at(*value), [value, names = own.choices](auto text) {
      *value = detail::place_among(names, text);
    });
  }

  template <std::signed_integral T>
  flag operator()(T* value) const {
    if (own.is_time()) {
      return make("DURATION", as_duration(*value),
                  [value](auto text) { *value = parse_time_us(text); });
    }
    return make("N", *value != 0 ? concat(*value) : "",
                [value, &range = own](auto text) { *value = parse_in_range<T>(text, range); });
  }

  flag operator()(std::optional<std::int32_t>* value) const {
    return make("N", *value ? concat(**value) : "none", [value, &range = own](auto text) {
      value->reset();
      if (text != "none") *value = parse_in_range<std::int32_t>(text, range);
    });
  }

  flag operator()(double* value) const {
    if (own.is_time()) {
      return make("DURATION", as_duration(*value),
                  [value](auto text) { *value = parse_length_us(text); });
    }
    return make("NUMBER", concat(*value), [value](auto text) { *value = parse_number(text); });
  }

  template <class T>
  flag operator()(std::span<T>*) const {
    return make("PATH", {}, set_map);
  }

  static std::string as_duration(double us) {
    if (us == 0) return {};
    return us >= 1000 ? concat(us / 1000, "ms") : concat(us, "us");
  }

  flag make(const char* value_name, std::string_view by_default, map_setter set) const {
    return {std::string(own.flag), value_name,
            by_default.empty() ? std::string(own.help) : concat(own.help, " [", by_default, "]"),
            std::move(set), own.presence == detail::presence::required};
  }

  const parameter& own;
  const map_setter& set_map;
};

std::vector<flag> own_flags(events::representation& what, const map_setter& set_map) {
  std::vector<flag> all;
  for (const parameter& own : detail::descriptor_of(what).parameters) {
    if (!own.flag.empty()) all.push_back(std::visit(flag_maker{own, set_map}, own.in(what)));
  }
  if (auto* type = detail::shared_in(what).dtype) {
    all.push_back({"--dtype", "TYPE", std::string(detail::descriptor_of(what).types_help),
                   [type](auto text) { *type = parse_dtype(text); }});
  }
  return all;
}

std::vector<flag> shared_flags(events::representation& what) {
  const auto shared = detail::shared_in(what);
  return {{"--start", "TIME", "On the file's clock, as info prints it [the first event]",
           [shared](auto text) { shared.start_us = parse_time_us(text); }},
          {"--end", "TIME", "On the same clock [the latest event]",
           [shared](auto text) { shared.end_us = parse_time_us(text); }},
          {"--convention", "NAME",
           "Whose definition: densefold, tonic, rvt, e2vid, dsec or spikingjelly [densefold]",
           [shared](auto text) {
             // Naming the default convention does not override a preset's.
             const auto chosen = detail::named<events::convention>(text);
             if (chosen != events::convention::densefold) shared.convention = chosen;
           }}};
}

}  // namespace

std::vector<flag> tensor_flags(events::representation& what, const map_setter& set_map) {
  std::vector<flag> all = own_flags(what, set_map);
  std::ranges::move(shared_flags(what), std::back_inserter(all));
  return all;
}

preprocess::owned_representation fitted_tensor(const events::representation& what,
                                               const recording_input& input, io::reader& file,
                                               const filter_flags& filters,
                                               const std::optional<io::array>& map) {
  preprocess::owned_representation fitted{what};
  const auto shared = detail::shared_in(fitted.options);
  shared.sensor = input.sensor_of(file, !filters.needs_true_size());
  shared.transform = filters.transform_for(shared.sensor);
  if (map) {
    *detail::find_parameter<std::span<const float>>(fitted.options, "rectify_map") =
        fitted.keep(detail::pixel_map(*map, shared.sensor, "the array of --rectify is"));
  }
  return fitted;
}

flag_group tensor_choice::flags() {
  std::string names;
  std::vector<flag> all;
  events::representation any;
  for (events::representation what : detail::all_representations()) {
    const std::string_view command = detail::descriptor_of(what).command;
    names.append(names.empty() ? "" : ", ").append(command);
    for (const flag& own : own_flags(what, {})) {
      if (const auto known = std::ranges::find(all, own.names, &flag::names); known != all.end()) {
        known->help.append(", ").append(command);
      } else {
        all.push_back({own.names,
                       is_for_data_set_ && own.value_name == "PATH" ? "PATTERN" : own.value_name,
                       concat("As for ", command),
                       {}});
      }
    }
  }
  std::ranges::move(shared_flags(any), std::back_inserter(all));
  // Only record the values: how to parse them depends on the tensor, which may be named later.
  for (flag& each : all) {
    each.set = [this, name = each.names](auto text) { given_.emplace_back(name, text); };
  }
  const std::string_view by_default =
      kind_ ? detail::descriptor_of(*kind_).command : "the preset's";
  all.insert(all.begin(),
             {"--representation", "NAME", concat(names, " [", by_default, "]"), [this](auto text) {
                kind_ = detail::find_representation(text, &detail::descriptor::command);
              }});
  if (is_for_data_set_) {
    all.insert(all.begin(), {"--preset", "NAME",
                             "rvt-gen1, rvt-gen4, e2vid or dsec. Other flags change its settings",
                             [this](auto text) { preset_ = preprocess::parse_preset(text); }});
  }
  return {"Tensor", std::move(all)};
}

events::representation tensor_choice::chosen(const map_setter& set_map) const {
  if (!kind_ && preset_ == preprocess::preset::none) {
    throw argument_error("give --preset or --representation");
  }
  events::representation what = preprocess::preset_tensor(preset_, kind_);
  std::vector<flag> own = tensor_flags(what, set_map);
  for (const auto& given : given_) {
    const auto found = std::ranges::find(own, given.first, &flag::names);
    if (found == own.end()) throw argument_error(given.first + " does not apply to this tensor");
    found->is_required = false;
    blaming(given.first + ": ", [&] { found->set(given.second); });
  }
  for (const flag& each : own) {
    if (each.is_required && preset_ == preprocess::preset::none) {
      throw argument_error(each.names + " is required");
    }
  }
  return what;
}

void tensor_choice::apply_to(preprocess::job& whole) const {
  whole.preset = preset_;
  whole.tensor.options = chosen([&](auto text) { whole.map_pattern = text; });
}

}  // namespace densefold::cli

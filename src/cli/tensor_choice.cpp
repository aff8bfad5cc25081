#include "cli/tensor_choice.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "cli/values.hpp"

namespace densefold::cli {
namespace {

const std::initializer_list<std::pair<std::string_view, events::representation>> tensor_kinds{
    {"voxel", events::voxel_options{}},       {"frames", events::frame_options{}},
    {"surface", events::surface_options{}},   {"histogram", events::histogram_options{}},
    {"density", events::density_options{}},   {"tore", events::tore_options{}},
    {"bina-rep", events::bina_rep_options{}}, {"hats", events::hats_options{}}};

std::vector<flag> flags_of(events::representation& what) {
  return std::visit([](auto& options) { return own_flags(options); }, what);
}

}  // namespace

flag_group tensor_choice::flags() {
  std::vector<flag> all{
      {"--preset", "NAME", "rvt-gen1, rvt-gen4, e2vid or dsec. Other flags change its settings",
       [this](auto text) { preset = preprocess::parse_preset(text); }},
      {"--representation", "NAME",
       "voxel, frames, surface, histogram, density, tore, bina-rep or hats [the preset's]",
       [this](auto text) { kind_ = parse_choice(text, tensor_kinds); }}};
  add_own_flags(all);
  common_.add_to(all, "As for each but histogram and density");
  return {"Tensor", std::move(all)};
}

/// What a value means is known only with the tensor, which may come later on the line.
void tensor_choice::add_own_flags(std::vector<flag>& all) {
  for (auto [subcommand, what] : tensor_kinds) {
    for (const flag& own : flags_of(what)) {
      const auto known = std::ranges::find(all, own.names, &flag::names);
      if (known != all.end()) {
        known->help.append(", ").append(subcommand);
        continue;
      }
      all.push_back({own.names, own.value_name, detail::concat("As for ", subcommand),
                     [this, name = own.names](auto text) { given_.emplace_back(name, text); }});
    }
  }
}

events::representation tensor_choice::options() const {
  if (!kind_ && preset == preprocess::preset::none) {
    throw argument_error("give --preset or --representation");
  }
  events::representation what = preprocess::preset_tensor(preset, kind_);
  std::vector<flag> own = flags_of(what);
  for (const auto& [name, value] : given_) {
    const auto found = std::ranges::find(own, name, &flag::names);
    if (found == own.end()) throw argument_error(name + " does not apply to this tensor");
    found->is_required = false;
    try {
      found->set(value);
    } catch (const argument_error& wrong) {
      throw argument_error(name + ": " + wrong.what());
    }
  }
  for (const flag& each : own) {
    if (each.is_required && preset == preprocess::preset::none) {
      throw argument_error(each.names + " is required");
    }
  }
  common_.apply_to(what);
  return what;
}

}  // namespace densefold::cli

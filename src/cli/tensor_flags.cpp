#include "cli/tensor_flags.hpp"

#include "cli/output_path.hpp"
#include "cli/tensor_job.hpp"
#include "cli/values.hpp"
#include "events/choice_names.hpp"

namespace densefold::cli {

void common_tensor_flags::add_to(std::vector<flag>& flags, std::string_view dtypes) {
  if (!dtypes.empty()) {
    flags.push_back(
        {"--dtype", "TYPE", std::string(dtypes), [this](auto text) { type = parse_dtype(text); }});
  }
  flags.insert(
      flags.end(),
      {{"--start", "TIME", "On the file's clock, as info prints it [the first event]",
        [this](auto text) { start_us = parse_time_us(text); }},
       {"--end", "TIME", "Likewise [the latest event]",
        [this](auto text) { end_us = parse_time_us(text); }},
       {"--convention", "NAME", "Whose definition to follow: densefold, tonic, rvt, e2vid or dsec",
        [this](auto text) { convention = detail::named<events::convention>(text); }}});
}

void common_tensor_flags::apply_to(events::representation& what) const {
  std::visit(
      [this](auto& options) {
        options.start_us = start_us;
        options.end_us = end_us;
        if (convention != events::convention::densefold) options.convention = convention;
        if constexpr (requires { options.dtype; }) {
          options.dtype = type;
        } else if (type) {
          throw argument_error("--dtype does not apply: this tensor has a type of its own");
        }
      },
      what);
}

std::vector<flag_group> tensor_job::flags_with(std::vector<flag> own, std::string_view dtypes) {
  common_.add_to(own, dtypes);
  flag recordings = input_.file_flag();
  recordings.help += ". Several make a batch";
  recordings.is_repeated = true;
  recordings.set = [this, set_path = recordings.set](auto text) {
    set_path(text);
    paths_.push_back(input_.path);
  };
  flag_group files{"Options",
                   {recordings,
                    {"-o,--output", "PATH", "The .npy file to write, or - for standard output",
                     [this](auto text) { npy_ = parse_output(text, {".npy"}); }, required},
                    {"--png", "PATH", "Also draw a picture: ON in orange, OFF in blue",
                     [this](auto text) { png_ = parse_output(text, {".png"}); }},
                    {"--report", "", "Print as JSON what was done, with the edges of every window",
                     [this](auto) { wants_report_ = true; }}}};
  return {std::move(files),
          {"Tensor", std::move(own)},
          windows_.flags(),
          filters_.flags(),
          input_.option_flags(),
          filters_.awkward_input_flags("Awkward input"),
          backend_.output_limit_flags(),
          backend_.flags()};
}

flag bins_flag(std::int64_t& bins, bool is_required) {
  return {"--bins", "N",
          "How many time bins" + (bins != 0 ? " [" + std::to_string(bins) + "]" : ""),
          [&bins](auto text) { bins = parse_integer(text, 1); }, is_required};
}

flag partial_flag(std::optional<bool>& keep_partial) {
  return {"--partial", "ACTION", "For a last, partial window: keep or drop [keep; tonic: drop]",
          [&keep_partial](auto text) {
            keep_partial = parse_choice<bool>(text, {{"keep", true}, {"drop", false}});
          }};
}

flag merge_flag(bool& merge_polarities) {
  return {"--merge-polarities", "", "One channel in place of OFF and ON",
          [&merge_polarities](auto) { merge_polarities = true; }};
}

flag overflow_flag(std::optional<bool>& wraps) {
  return {"--overflow", "ACTION", "Past 8 bits: saturate or wrap [saturate; rvt: wrap]",
          [&wraps](auto text) {
            wraps = parse_choice<bool>(text, {{"saturate", false}, {"wrap", true}});
          }};
}

}  // namespace densefold::cli

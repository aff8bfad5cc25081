#include "cli/output_path.hpp"
#include "cli/tensor_job.hpp"
#include "cli/values.hpp"

namespace densefold::cli {

std::vector<flag_group> tensor_job::flags_with(std::vector<flag> own, std::string_view dtypes) {
  using events::convention;
  own.insert(
      own.end(),
      {{"--start", "TIME", "On the file's clock, as info prints it [the first event]",
        [this](auto text) { start_us_ = parse_time_us(text); }},
       {"--end", "TIME", "Likewise [the latest event]",
        [this](auto text) { end_us_ = parse_time_us(text); }},
       {"--dtype", "TYPE", std::string(dtypes), [this](auto text) { dtype_ = parse_dtype(text); }},
       {"--convention", "NAME", "Whose definition to follow: densefold or tonic [densefold]",
        [this](auto text) {
          convention_ = parse_choice<convention>(
              text, {{"densefold", convention::densefold}, {"tonic", convention::tonic}});
        }}});
  flag_group files{"Options",
                   {input_.file_flag(),
                    {"-o,--output", "PATH", "The .npy file to write, or - for standard output",
                     [this](auto text) { npy_ = parse_output(text, {".npy"}); }, required},
                    {"--png", "PATH", "Also draw a picture: ON in orange, OFF in blue",
                     [this](auto text) { png_ = parse_output(text, {".png"}); }},
                    {"--report", "", "Print as JSON what was done, with the edges of every window",
                     [this](auto) { wants_report_ = true; }}}};
  return {std::move(files),      {"Tensor", std::move(own)},
          input_.option_flags(), awkward_input_flags(),
          limit_flags(),         backend_.flags()};
}

flag_group tensor_job::awkward_input_flags() {
  using events::on_outside_sensor;
  using events::on_time_jump;
  return {"Awkward input",
          {{"--outside-sensor", "ACTION", "For events outside the sensor: drop or error [drop]",
            [this](auto text) {
              rules_.outside_sensor = parse_choice<on_outside_sensor>(
                  text, {{"drop", on_outside_sensor::drop}, {"error", on_outside_sensor::error}});
            }},
           {"--max-backstep", "DURATION",
            "Hold a time that steps back this far at the latest so far; or none [10ms]",
            [this](auto text) { rules_.max_backstep_us = parse_limit_us(text); }},
           {"--time-jump", "ACTION",
            "For a longer step back: error, drop, restart (the clock was reset) or sort [error]",
            [this](auto text) {
              sorts_ = text == "sort";
              rules_.time_jump =
                  parse_choice<on_time_jump>(text, {{"error", on_time_jump::error},
                                                    {"drop", on_time_jump::drop},
                                                    {"restart", on_time_jump::restart},
                                                    {"sort", on_time_jump::error}});
            }},
           {"--max-gap", "DURATION", "A longer step forward is an error; or none [1h]",
            [this](auto text) { rules_.max_gap_us = parse_limit_us(text); }}}};
}

flag_group tensor_job::limit_flags() {
  return {"Limits",
          {{"--max-windows", "N", "Refuse to make more windows or bins [1000000]",
            [this](auto text) { backend_.options.max_windows = parse_integer(text, 1); }},
           {"--max-output", "SIZE",
            "Refuse to write a larger tensor [8GiB, or 100 times the recording if that is more]",
            [this](auto text) {
              max_output_bytes_ = backend_.options.max_output_bytes = parse_bytes(text);
            }}}};
}

}  // namespace densefold::cli

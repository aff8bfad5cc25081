#include "cli/tensor_job.hpp"
#include "cli/values.hpp"
#include "events/choice_names.hpp"

namespace densefold::cli {
namespace {

struct hats {
  tensor_job job;
  events::hats_options options;

  std::vector<flag_group> flags() { return job.flags_with(own_flags(options), float_types); }

  void run() const { job.run(options); }
};

}  // namespace

std::vector<flag> own_flags(events::hats_options& options) {
  return {{"--cell", "N", "Pixels on a cell's side [10]",
           [&options](auto text) { options.cell_size = parse_integer(text, 1, 65535); }},
          {"--patch", "N", "Pixels on a patch's side: odd, and at most --cell [5]",
           [&options](auto text) { options.patch_size = parse_integer(text, 1, 65535); }},
          {"--max-age", "DURATION", "The oldest neighbour that counts [1ms]",
           [&options](auto text) { options.max_age_us = parse_time_us(text); }},
          {"--tau", "DURATION", "The time constant of its weight [100us]",
           [&options](auto text) { options.tau_us = parse_length_us(text); }},
          {"--decay", "KIND", "exponential or linear [exponential]", [&options](auto text) {
             using enum events::decay;
             options.decay = detail::named<events::decay>(text);
           }}};
}

command hats_command() {
  return make_command<hats>(
      "hats", "Make averaged time surfaces, (cells, 2, patch, patch)",
      "For each cell and polarity, the mean patch of earlier events around its events.\n"
      "Example: densefold hats street.raw --cell 10 --patch 5 --window 100ms -o hats.npy");
}

}  // namespace densefold::cli

#include "cli/flags/backend.hpp"

#include "cli/flags/values.hpp"
#include "densefold/error.hpp"

namespace densefold::cli {

flag_group backend_choice::flags() {
  return {"Backend",
          {{"--backend", "NAME",
            "cpu, cuda, cuda:N, auto, reference, unix:PATH or runner:NAME [DENSEFOLD_BACKEND, else "
            "cpu]",
            [this](auto text) { name = text; }},
           {"--threads", "N", "The most CPU threads to use [DENSEFOLD_THREADS, else all]",
            [this](auto text) { options.threads = parse_integer(text, 0, INT32_MAX); }},
           {"--memory", "MODE",
            "How a GPU gets at data: device, or managed (not on a shared GPU) [device]",
            [this](auto text) {
              options.memory = parse_choice<gpu_memory>(
                  text, {{"device", gpu_memory::device}, {"managed", gpu_memory::managed}});
            }},
           {"--budget", "SIZE", "The most GPU memory to work in, as in 2GiB [half of what is free]",
            [this](auto text) { options.budget_bytes = parse_bytes(text); }}}};
}

flag_group backend_choice::limit_flags() {
  return {"Limits",
          {{"--max-windows", "N", "Refuse to make more windows or bins [1000000]",
            [this](auto text) { options.max_windows = parse_integer(text, 1); }},
           {"--max-buffered", "N", "Refuse to hold more events of unfinished windows [268435456]",
            [this](auto text) { options.max_buffered_events = parse_integer(text, 1); }}}};
}

flag_group backend_choice::output_limit_flags() {
  flag_group limits = limit_flags();
  limits.flags.push_back(
      {"--max-output", "SIZE",
       "Refuse to write a larger tensor [8GiB, or 100 times the recording if that is more]",
       [this](auto text) { max_output_bytes = options.max_output_bytes = parse_bytes(text); }});
  return limits;
}

context backend_choice::open() const {
  context opened = context::open(name, options);
  if (!opened.capabilities().computes) {
    throw argument_error("the noop backend computes nothing; choose another with --backend");
  }
  return opened;
}

}  // namespace densefold::cli

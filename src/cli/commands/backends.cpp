#include <algorithm>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "densefold/context.hpp"

namespace densefold::cli {
namespace {

void print_json(const std::vector<backend_info>& all) {
  auto list = nlohmann::ordered_json::array();
  for (const backend_info& each : all) {
    list.push_back({{"name", each.name}, {"available", each.available}, {"detail", each.detail}});
  }
  std::cout << list.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
}

void print_table(const std::vector<backend_info>& all) {
  int width = 0;
  for (const backend_info& each : all) width = std::max<int>(width, each.name.size() + 2);
  for (const backend_info& each : all) {
    std::cout << std::left << std::setw(width) << each.name << std::setw(13)
              << (each.available ? "available" : "unavailable") << each.detail << '\n';
  }
}

struct backends {
  bool wants_json = false;

  std::vector<flag_group> flags() {
    return {{"Options",
             {{"--json", "", "Print a JSON array of {name, available, detail}",
               [this](auto) { wants_json = true; }}}}};
  }

  void run() const { (wants_json ? print_json : print_table)(list_backends()); }
};

}  // namespace

command backends_command() {
  return make_command<backends>("backends",
                                "List the backends: what each runs on, or why it cannot run",
                                "Choose one with --backend, or with DENSEFOLD_BACKEND.");
}

}  // namespace densefold::cli

#include "densefold/bitmap/fold.hpp"

#include <iostream>

#include "base/wording.hpp"
#include "cli/commands/fold_case.hpp"
#include "cli/flags/backend.hpp"
#include "pipeline/replay/json_lines.hpp"

namespace densefold::cli {
namespace {

void print_answer(context& ctx, const fold_case& asked) {
  const bitmap::bits servable = bitmap::fold(ctx, asked.found(), asked.request);
  const auto [hit, retained] = bitmap::fold_unfold(ctx, asked.found(), asked.request);
  std::cout << R"({"hit":)" << hit << R"(,"servable_hex":")" << to_hex(servable)
            << R"(","retain_hex":")" << to_hex(retained) << "\"}\n";
}

void answer_lines(context& ctx, const std::string& path) {
  std::uint64_t cases = 0;
  std::uint64_t with_spare_bits = 0;
  detail::for_each_json_line(path, [&](const nlohmann::json& object) {
    const fold_case asked = parse_fold_case(object);
    print_answer(ctx, asked);
    with_spare_bits += int{asked.has_spare_bits()};
    ++cases;
  });
  if (cases == 0) warn(detail::name_of_lines(path) + " holds no cases");
  if (with_spare_bits > 0) {
    warn("ignored set bits in the padding of found_hex in " +
         detail::counted(with_spare_bits, "case") + "; bit 0 is the lowest bit of the first byte");
  }
}

struct fold {
  std::string path;
  backend_choice backend;

  std::vector<flag_group> flags() {
    return {{"Options",
             {{"CASES", "PATH", "A file of JSON lines, or - for standard input",
               [this](auto text) { path = text; }, required}}},
            backend.flags()};
  }

  void run() const {
    context ctx = backend.open();
    answer_lines(ctx, path);
  }
};

}  // namespace

command fold_command() {
  return make_command<fold>("fold", "Find the prefix of each request that a KV cache can serve",
                            R"(Each line in gives one line out. The first bad line stops the run.
  in:  {"layout":"group_major","num_chunks":5,"num_ranks":1,"windows":[-1,2],"found_hex":"8f03"}
  out: {"hit":4,"servable_hex":"08","retain_hex":"8f01"}
layout is chunk_major, group_major or rows. A window of 0 or less is full attention.
Hex gives byte 0 first, and bit i is in byte i / 8 with weight 2^(i % 8).)");
}

}  // namespace densefold::cli

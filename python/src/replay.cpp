// Binds the replay of a trace, for densefold.bitmap. Paths are bytes, since a file's name need not
// be UTF-8.

#include "pipeline/replay/replay.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include "base/quantities.hpp"
#include "engine.hpp"
#include "pipeline/replay/model_config.hpp"

namespace densefold::python {
namespace {

namespace replay = detail::replay;

std::string string_from(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// For each group: its kind, its window and the bytes of a block.
std::vector<std::tuple<int, std::uint64_t, std::uint64_t>> groups_in_config(
    const nb::bytes& path, std::uint64_t block_tokens, std::string_view cache_dtype) {
  const auto read = replay::read_model_config(string_from(path), block_tokens, cache_dtype);
  std::vector<std::tuple<int, std::uint64_t, std::uint64_t>> groups(read.groups.size());
  for (std::size_t i = 0; i < groups.size(); ++i) {
    groups[i] = {static_cast<int>(read.groups[i].attention), read.groups[i].window_tokens,
                 read.block_bytes[i]};
  }
  return groups;
}

void make_replay_setup(replay::setup* self, const bitmap::model& served, std::uint64_t block_tokens,
                       const std::vector<std::uint64_t>& entry_bytes, bool caps_hits,
                       const std::vector<std::pair<std::uint64_t, bool>>& sizes,
                       const std::vector<int>& retentions, std::uint64_t num_workers,
                       const std::vector<int>& routings, double max_load) {
  replay::setup made{served, block_tokens, entry_bytes, caps_hits, {},
                     {},     num_workers,  {},          max_load};
  for (const auto& [amount, is_in_bytes] : sizes) made.sizes.push_back({amount, is_in_bytes});
  for (const int each : retentions) made.retentions.push_back(static_cast<replay::retention>(each));
  for (const int each : routings) made.routings.push_back(static_cast<replay::routing>(each));
  new (self) replay::setup(std::move(made));
}

/// Reads `lines` if there are any, and else `path`. Returns the points, the number of requests, and
/// the warnings.
std::tuple<std::vector<replay::point>, std::size_t, std::vector<nb::bytes>> run_replay(
    const replay::setup& wanted, engine& on, const nb::bytes& path,
    const std::optional<std::string>& lines, const nb::bytes& png) {
  const std::string name = string_from(path);
  const std::string picture_name = string_from(png);
  std::vector<message> warnings = replay::check(wanted, !picture_name.empty());
  std::vector<replay::point> points;
  replay::trace trace;
  {
    const interruptible released;
    std::istringstream text(lines.value_or(""));
    trace =
        replay::read_trace(name, wanted.block_tokens, wanted.caps_hits, lines ? &text : nullptr);
    replay::run(on.ctx, trace, wanted, [&](const replay::point& each) {
      points.push_back(each);
      return true;
    });
    if (!picture_name.empty()) detail::write_picture(picture_name, draw_curve(points, wanted));
  }
  warnings.insert(warnings.end(), trace.warnings.begin(), trace.warnings.end());
  std::vector<nb::bytes> texts;
  texts.reserve(warnings.size());
  for (const message& each : warnings) texts.emplace_back(each.text.data(), each.text.size());
  return {std::move(points), trace.requests.size(), std::move(texts)};
}

}  // namespace

void bind_replay(nb::module_& module) {
  using replay::point;
  module.def("groups_in_config", &groups_in_config);
  module.def("parse_bytes", &detail::quantities::parse_bytes);
  module.def("parse_count", &detail::quantities::parse_count);
  nb::class_<point>(module, "ReplayPoint")
      .def_prop_ro(
          "size",
          [](const point& self) { return std::pair(self.size.amount, self.size.is_in_bytes); })
      .def_prop_ro("retention", [](const point& self) { return detail::name_in(self.retention); })
      .def_prop_ro("routing",
                   [](const point& self) {
                     return self.routing ? std::optional(detail::name_in(*self.routing))
                                         : std::nullopt;
                   })
      .def_prop_ro("hit_rate", &point::hit_rate)
      .def_ro("num_blocks", &point::num_blocks)
      .def_ro("hit_blocks", &point::hit_blocks)
      .def_ro("expected_blocks", &point::expected_blocks)
      .def_ro("held_entries", &point::held_entries)
      .def_ro("held_bytes", &point::held_bytes)
      .def_ro("busiest_load", &point::busiest_load);
  nb::class_<replay::setup>(module, "ReplaySetup")
      .def("__init__", &make_replay_setup)
      .def("run", &run_replay, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace densefold::python

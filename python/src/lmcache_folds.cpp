#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <utility>
#include <variant>

#include "base/errors.hpp"
#include "lmcache.hpp"

namespace densefold::python {
namespace lmcache {
namespace {

using bitmap::bits;
using bitmap::shape;
using detail::fail;
using namespace nb::literals;

std::vector<std::int64_t> windows_of(const iterable_of<int>& windows) {
  return convert_each<std::int64_t>(nb::tuple(windows), "windows must be signed 64-bit integers");
}

bitmap::layout flat_layout(std::string_view name) {
  if (name == "chunk_major") return bitmap::layout::chunk_major;
  if (name == "group_major") return bitmap::layout::group_major;
  fail<argument_error>("layout is '", name, "'; expected 'chunk_major' or 'group_major'");
}

/// The checks are in LMCache's order.
shape checked_shape(std::int64_t num_chunks, std::int64_t num_ranks,
                    const iterable_of<int>& windows, bitmap::layout layout) {
  if (num_ranks < 1) fail<argument_error>("num_ranks is ", num_ranks, "; expected at least 1");
  shape request{static_cast<std::uint64_t>(num_chunks), static_cast<std::uint64_t>(num_ranks),
                windows_of(windows), layout};
  if (request.windows.empty()) {
    fail<argument_error>(layout == bitmap::layout::rows ? "windows" : "group_windows",
                         " is empty; expected one for each group");
  }
  if (num_chunks < 0) fail<argument_error>("num_chunks is ", num_chunks, "; expected at least 0");
  return request;
}

/// A hit length. A negative one is kept, since LMCache refuses it only after checking the shape.
using length = std::variant<std::uint64_t, std::int64_t>;

std::uint64_t checked_hit(const length& hit_length) {
  if (const auto* hit = std::get_if<std::uint64_t>(&hit_length)) return *hit;
  throw nb::type_error("hit_length is negative; expected an unsigned 64-bit integer");
}

/// `found` at the size that the request needs. Bits that it lacks are misses.
class fitted {
 public:
  fitted(const bits& found, const shape& request) {
    const std::uint64_t size = num_bits(request);
    if (found.size() < size) padded_ = resized(found, size);
    view_ = prefix_of(found.size() < size ? padded_ : found, size);
  }
  const bitmap::view& view() const { return view_; }

 private:
  bits padded_;
  bitmap::view view_;
};

/// Rows of one size with a window each. It keeps them alive.
struct rows_request {
  rows_request(const iterable_of<bits>& given, const iterable_of<int>& windows)
      : owners(given),
        rows(convert_each<const bits&, bitmap::view>(owners, "rows must be densefold's Bitmaps")),
        request(
            checked_shape(rows.empty() ? 0 : rows[0].size(), 1, windows, bitmap::layout::rows)) {
    if (rows.size() != request.windows.size()) {
      fail<argument_error>("there are ", rows.size(), " rows and ", request.windows.size(),
                           " windows; expected lists of the same length");
    }
    for (const bitmap::view& row : rows) {
      if (row.size() == request.num_chunks) continue;
      fail<argument_error>("there are rows of ", request.num_chunks, " and of ", row.size(),
                           " bits; expected all of the same size");
    }
  }

  nb::tuple owners;
  std::vector<bitmap::view> rows;
  shape request;
};

bits fold(const bits& found, std::int64_t num_chunks, std::int64_t num_ranks,
          const iterable_of<int>& windows, std::string_view layout) {
  const shape request = checked_shape(num_chunks, num_ranks, windows, flat_layout(layout));
  return bitmap::fold(shared_context(), fitted(found, request).view(), request);
}

bits unfold(const length& hit_length, std::int64_t num_chunks, std::int64_t num_ranks,
            const iterable_of<int>& windows, std::string_view layout) {
  const shape request = checked_shape(num_chunks, num_ranks, windows, flat_layout(layout));
  return bitmap::unfold(shared_context(), checked_hit(hit_length), request);
}

std::pair<std::uint64_t, bits> fold_unfold_ranked(const bits& found, std::int64_t num_chunks,
                                                  std::int64_t num_ranks,
                                                  const iterable_of<int>& windows,
                                                  std::string_view layout) {
  const shape request = checked_shape(num_chunks, num_ranks, windows, flat_layout(layout));
  auto [hit, kept] = bitmap::fold_unfold(shared_context(), fitted(found, request).view(), request);
  return {hit, std::move(kept)};
}

std::pair<std::uint64_t, bits> fold_unfold(const bits& found, std::int64_t num_chunks,
                                           const iterable_of<int>& windows,
                                           std::string_view layout) {
  return fold_unfold_ranked(found, num_chunks, 1, windows, layout);
}

bits fold_grouped(const iterable_of<bits>& rows, const iterable_of<int>& windows) {
  const rows_request given(rows, windows);
  return bitmap::fold(shared_context(), given.rows, given.request);
}

std::vector<bits> unfold_grouped(const length& hit_length, std::int64_t num_chunks,
                                 const iterable_of<int>& windows) {
  const shape request = checked_shape(num_chunks, 1, windows, bitmap::layout::rows);
  return bitmap::unfold_rows(shared_context(), checked_hit(hit_length), request);
}

std::pair<std::uint64_t, std::vector<bits>> fold_unfold_grouped(const iterable_of<bits>& rows,
                                                                const iterable_of<int>& windows) {
  const rows_request given(rows, windows);
  auto [hit, kept] = bitmap::fold_unfold(shared_context(), given.rows, given.request);
  return {hit, std::move(kept)};
}

/// The kernels of LMCache's native module also take a model without keys, which can serve anything.
void bind_native_kernels(nb::module_& module) {
  module.def(
      "native_fold",
      [](const bits& found, std::uint64_t num_chunks, std::uint64_t num_ranks,
         const iterable_of<int>& windows, std::string_view layout) {
        const shape request{num_chunks, num_ranks, windows_of(windows), flat_layout(layout)};
        if (num_ranks == 0 || request.windows.empty()) return ~bits(num_chunks);
        return bitmap::fold(shared_context(), fitted(found, request).view(), request);
      },
      "found"_a, "num_chunks"_a, "num_ranks"_a, "group_windows"_a, nb::kw_only(),
      "layout"_a = "chunk_major");
  module.def(
      "native_unfold",
      [](std::uint64_t hit_length, std::uint64_t num_chunks, std::uint64_t num_ranks,
         const iterable_of<int>& windows, std::string_view layout) {
        const shape request{num_chunks, num_ranks, windows_of(windows), flat_layout(layout)};
        if (num_ranks == 0 || request.windows.empty()) return bits();
        return bitmap::unfold(shared_context(), hit_length, request);
      },
      "hit_length"_a, "num_chunks"_a, "num_ranks"_a, "group_windows"_a, nb::kw_only(),
      "layout"_a = "chunk_major");
  module.def(
      "native_fold_grouped",
      [](const iterable_of<bits>& rows, const iterable_of<int>& windows) {
        const nb::tuple row_list(rows);
        const nb::tuple window_list(windows);
        if (row_list.empty() && window_list.empty()) return bits();
        return fold_grouped(nb::borrow<iterable_of<bits>>(row_list),
                            nb::borrow<iterable_of<int>>(window_list));
      },
      "rows"_a, "windows"_a);
  module.def(
      "native_unfold_grouped",
      [](std::uint64_t hit_length, std::uint64_t num_chunks, const iterable_of<int>& windows) {
        const shape request{num_chunks, 1, windows_of(windows), bitmap::layout::rows};
        if (request.windows.empty()) return std::vector<bits>();
        return bitmap::unfold_rows(shared_context(), hit_length, request);
      },
      "hit_length"_a, "num_chunks"_a, "windows"_a);
}

}  // namespace

context& shared_context() {
  static context cpu = context::open("cpu", {.threads = 1});
  return cpu;
}

void bind_folds(nb::module_& module) {
  const auto def_flat = [&](const char* name, auto function, const char* doc, auto... arguments) {
    module.def(name, function, arguments..., "group_windows"_a, nb::kw_only(),
               "layout"_a = "chunk_major", doc);
  };
  def_flat("fold", &fold, "A bit for each chunk: bit L - 1 is set if L chunks can be served.",
           "found"_a, "num_chunks"_a, "num_ranks"_a);
  def_flat("unfold", &unfold, "The keys that a prefix of `hit_length` chunks needs.",
           "hit_length"_a, "num_chunks"_a, "num_ranks"_a);
  def_flat("fold_unfold_ranked", &fold_unfold_ranked,
           "The most chunks that can be served, and the keys that they need.", "found"_a,
           "num_chunks"_a, "num_ranks"_a);
  def_flat("fold_unfold", &fold_unfold, "`fold_unfold_ranked` with one rank.", "found"_a,
           "num_chunks"_a);

  module.def("fold_grouped", &fold_grouped, "rows"_a, "windows"_a,
             "`fold` for separate rows of one size, with a window each.");
  module.def("unfold_grouped", &unfold_grouped, "hit_length"_a, "num_chunks"_a, "windows"_a,
             "For each window, a row of the chunks that a prefix of `hit_length` needs.");
  module.def("fold_unfold_grouped", &fold_unfold_grouped, "rows"_a, "windows"_a);
  bind_native_kernels(module);
}

}  // namespace lmcache

void bind_lmcache(nb::module_& module) {
  lmcache::bind_bitmap(module);
  lmcache::bind_folds(module);
}

}  // namespace densefold::python

// Binds models and batches of prompts, for densefold.bitmap.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/errors.hpp"
#include "densefold/bitmap/prompt.hpp"
#include "engine.hpp"

namespace densefold::python {
namespace {

using token_counts = nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using group_fields = std::tuple<int, std::uint64_t, std::uint64_t, bool>;

/// Packed bits that Python lends: a `Bitmap`, a buffer of bytes, or a GPU's DLPack capsule.
class borrowed_bits {
 public:
  borrowed_bits(nb::handle found, std::uint64_t num_bits) {
    if (nb::isinstance<bitmap::bits>(found)) {
      view = nb::cast<const bitmap::bits&>(found);
      return;
    }
    const bytes_view bytes = PyCapsule_CheckExact(found.ptr()) ? on_gpu(found) : on_host(found);
    view = {bytes.data, num_bits, bytes.memory};
    if (bytes.size != view.size_bytes()) {
      detail::fail<argument_error>("found has ", bytes.size, " bytes; expected ", view.size_bytes(),
                                   ", for ", num_bits, " packed bits");
    }
  }

  bitmap::view view;

 private:
  [[noreturn]] static void refuse() {
    detail::fail<argument_error>(
        "found must be bools for each group, or packed bits as contiguous uint8");
  }

  bytes_view on_gpu(nb::handle capsule) {
    const auto& tensor = loan_.tensor = nb::cast<nb::ndarray<nb::ro>>(capsule, false);
    if (tensor.dtype() != nb::dtype<std::uint8_t>() || tensor.ndim() != 1 ||
        (tensor.size() > 1 && tensor.stride(0) != 1)) {
      refuse();
    }
    return {tensor.data(), tensor.size(), memory_kind::device};
  }

  bytes_view on_host(nb::handle found) {
    Py_buffer& buffer = loan_.buffer;
    if (PyObject_GetBuffer(found.ptr(), &buffer, PyBUF_ND | PyBUF_FORMAT) != 0) {
      PyErr_Clear();
      refuse();
    }
    if (buffer.format != nullptr && !std::string_view(buffer.format).ends_with('B')) refuse();
    return {buffer.buf, static_cast<std::uint64_t>(buffer.len)};
  }

  array_loan loan_;
};

/// Runs `fold` on the bits, without the GIL if that takes about 0.1 ms or more.
template <class Fold>
auto with_bits(engine& self, nb::handle found, std::uint64_t num_bits, std::size_t num_prompts,
               const Fold& fold) {
  const borrowed_bits lent(found, num_bits);
  const gil_released released(self.always_waits || num_bits >= 1 << 24 || num_prompts >= 1 << 11);
  return fold(lent.view);
}

void make_model(bitmap::model* self, const std::vector<group_fields>& fields,
                std::uint64_t alignment_tokens, int rounding, std::uint64_t num_ranks, int layout) {
  std::vector<bitmap::group> groups;
  groups.reserve(fields.size());
  for (const auto& [attention, block_tokens, window_tokens, look_ahead] : fields) {
    groups.push_back(
        {static_cast<bitmap::attention>(attention), block_tokens, window_tokens, look_ahead});
  }
  new (self) bitmap::model(std::move(groups),
                           {alignment_tokens, static_cast<bitmap::window_rounding>(rounding),
                            num_ranks, static_cast<bitmap::layout>(layout)});
}

/// The arrays are equally long, and hold nothing negative.
void make_prompt_batch(bitmap::prompt_batch* self, const bitmap::model& served,
                       const token_counts& num_tokens, const token_counts& cap_tokens) {
  std::vector<bitmap::prompt> prompts(num_tokens.size());
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    prompts[i] = {static_cast<std::uint64_t>(num_tokens(i)),
                  static_cast<std::uint64_t>(cap_tokens(i))};
  }
  new (self) bitmap::prompt_batch(served, prompts);
}

std::vector<std::pair<std::uint64_t, std::uint64_t>> retained_by_one(const bitmap::model& served,
                                                                     std::uint64_t hit_tokens) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges(served.groups().size());
  for (std::size_t group = 0; group < ranges.size(); ++group) {
    const auto [begin, end] = served.retained(hit_tokens, group);
    ranges[group] = {begin, end};
  }
  return ranges;
}

/// `ranges` is a contiguous (hits, groups, 2) array, which gets each range's begin and end.
void retained_by_many(const bitmap::model& served, const token_counts& hits, nb::handle ranges) {
  const borrowed_output out(ranges);
  auto* next = static_cast<bitmap::block_range*>(out.view.data);
  const std::size_t num_groups = served.groups().size();
  for (const std::int64_t hit : std::span(hits.data(), hits.size())) {
    for (std::size_t group = 0; group < num_groups; ++group) *next++ = served.retained(hit, group);
  }
}

}  // namespace

void bind_prompts(nb::module_& module) {
  using bitmap::explanation, bitmap::model, bitmap::prompt_batch;
  nb::class_<explanation>(module, "Explanation")
      .def_ro("hit_tokens", &explanation::hit_tokens)
      .def_prop_ro("servable_indices",
                   [](const explanation& self) { return self.servable.indices(); })
      .def_ro("longest_tokens", &explanation::longest_tokens)
      .def_ro("limiting_group", &explanation::limiting_group);

  nb::class_<model>(module, "Model")
      .def("__init__", &make_model)
      .def_prop_ro("alignment_tokens",
                   [](const model& self) { return self.options().alignment_tokens; })
      .def("num_bits", &model::num_bits)
      .def("retained", &retained_by_one)
      .def("retained_into", &retained_by_many)
      .def("find_hit",
           [](const model& self, engine& on, nb::handle found, std::uint64_t num_tokens,
              std::uint64_t cap_tokens) {
             return with_bits(on, found, self.num_bits(num_tokens), 1, [&](bitmap::view keys) {
               return find_hit(on.ctx, keys, self, {num_tokens, cap_tokens});
             });
           })
      .def("explain", [](const model& self, engine& on, nb::handle found, std::uint64_t num_tokens,
                         std::uint64_t cap_tokens) {
        return with_bits(on, found, self.num_bits(num_tokens), 1, [&](bitmap::view keys) {
          return explain(on.ctx, keys, self, {num_tokens, cap_tokens});
        });
      });

  nb::class_<prompt_batch>(module, "PromptBatch")
      .def("__init__", &make_prompt_batch)
      .def_prop_ro("num_bits", &prompt_batch::num_bits)
      .def("find_hits_into",
           [](const prompt_batch& self, engine& on, nb::handle found, nb::handle hits) {
             const borrowed_output out(hits);
             const std::span each(static_cast<std::uint64_t*>(out.view.data), out.loan.size());
             with_bits(on, found, self.num_bits(), self.num_requests(),
                       [&](bitmap::view keys) { find_hits_into(on.ctx, keys, self, each); });
           })
      .def("explain", [](const prompt_batch& self, engine& on, nb::handle found) {
        return with_bits(on, found, self.num_bits(), self.num_requests(),
                         [&](bitmap::view keys) { return explain(on.ctx, keys, self); });
      });
}

}  // namespace densefold::python

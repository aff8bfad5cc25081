// Packs the bools of prompts into bits, for densefold.bitmap. Each prompt's keys are laid out as
// bytes in the model's order, and then packed together.

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "arrays.hpp"
#include "bitmap/planning.hpp"

namespace densefold::python {
namespace {

/// A bit for each of 64 bytes, set if it is not 0.
std::uint64_t pack_word(const std::uint8_t* bytes) {
  std::uint64_t word = 0;
#ifdef __SSE2__
  for (int first = 0; first < 64; first += 16) {
    const __m128i some = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + first));
    const std::uint64_t zeros = _mm_movemask_epi8(_mm_cmpeq_epi8(some, _mm_setzero_si128()));
    word |= zeros << first;
  }
  return ~word;
#else
  constexpr std::uint64_t low_sevens = 0x7F7F7F7F7F7F7F7F;
  for (int first = 0; first < 64; first += 8) {
    const std::uint64_t some = detail::load_word(reinterpret_cast<const std::byte*>(bytes + first));
    const std::uint64_t tops = (((some & low_sevens) + low_sevens) | some) & ~low_sevens;
    // The product moves each byte's top bit to the top byte.
    word |= (tops * 0x0002040810204081) >> 56 << first;
  }
  return word;
#endif
}

/// An array of bools, or what is left of one after its first indices are chosen.
struct bool_view {
  const std::uint8_t* data = nullptr;
  int ndim = -1;  ///< Negative if the object is no such array.
  const Py_ssize_t* shape = nullptr;
  const Py_ssize_t* strides = nullptr;

  bool has_length(std::uint64_t length) const {
    return ndim >= 1 && std::cmp_equal(shape[0], length);
  }
  bool_view operator[](std::size_t i) const {
    return {data + static_cast<Py_ssize_t>(i) * strides[0], ndim - 1, shape + 1, strides + 1};
  }
};

/// Borrows an object's memory, if it is an array of bools.
class borrowed_bools {
 public:
  explicit borrowed_bools(nb::handle object) {
    Py_buffer& buffer = loan_.buffer;
    if (PyObject_CheckBuffer(object.ptr()) == 0) return;
    if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_RECORDS_RO) != 0) {
      PyErr_Clear();
    } else if (buffer.strides != nullptr && buffer.format != nullptr &&
               std::strcmp(buffer.format, "?") == 0) {
      view = {static_cast<const std::uint8_t*>(buffer.buf), buffer.ndim, buffer.shape,
              buffer.strides};
    }
  }

  bool_view view;

 private:
  array_loan loan_;
};

class bool_packer {
 public:
  /// `as_bools(group, keys, num_tokens)` takes any keys that are not read here. It returns an array
  /// of bools with the right shape, or raises.
  bool_packer(const bitmap::model& served, nb::handle as_bools)
      : plan_(detail::model_plan::of(served)), as_bools_(as_bools) {}

  /// Writes whole words, and returns their end.
  std::uint64_t* pack(nb::handle found, std::uint64_t num_tokens, std::uint64_t* out) {
    if (try_to_lay_out(borrowed_bools(found).view, num_tokens)) return flush(out);
    const nb::object groups = nb::steal(PySequence_Tuple(found.ptr()));
    if (!groups.is_valid()) throw nb::python_error();
    if (nb::len(groups) != plan_.rules.size()) {
      detail::fail<argument_error>("found has ", nb::len(groups), " groups; expected ",
                                   plan_.rules.size());
    }
    start(num_tokens);
    detail::key_walk walk(plan_.op, num_tokens);
    for (std::size_t group = 0; group < plan_.rules.size(); ++group) {
      const nb::handle keys = NB_TUPLE_GET_ITEM(groups.ptr(), group);
      const detail::group_keys place = walk.next(plan_.rules[group]);
      const std::uint64_t num_blocks = blocks_of(group, num_tokens);
      if (try_to_copy(borrowed_bools(keys).view, num_blocks, place) ||
          try_to_copy_list(keys, num_blocks, place)) {
        continue;
      }
      if (!try_to_copy(borrowed_bools(as_bools_(group, keys, num_tokens)).view, num_blocks,
                       place)) {
        detail::fail<argument_error>("group ", group, " of found cannot be read as bools");
      }
    }
    return flush(out);
  }

  /// For a prompt that is one array, by group and block and perhaps by rank.
  bool try_to_lay_out(const bool_view& found, std::uint64_t num_tokens) {
    if (!found.has_length(plan_.rules.size())) return false;
    start(num_tokens);
    detail::key_walk walk(plan_.op, num_tokens);
    for (std::size_t group = 0; group < plan_.rules.size(); ++group) {
      if (!try_to_copy(found[group], blocks_of(group, num_tokens), walk.next(plan_.rules[group]))) {
        return false;
      }
    }
    return true;
  }

  std::uint64_t* flush(std::uint64_t* out) const {
    for (std::size_t i = 0; i < keys_.size(); i += 64) *out++ = pack_word(&keys_[i]);
    return out;
  }

 private:
  std::uint64_t blocks_of(std::size_t group, std::uint64_t num_tokens) const {
    return detail::quick_divide(num_tokens, plan_.rules[group].block_tokens);
  }

  /// Every key will be written, so padding has to be zeroed only when the size changes.
  void start(std::uint64_t num_tokens) {
    if (std::exchange(num_tokens_, num_tokens) == num_tokens) return;
    keys_.assign(detail::round_up(plan_.num_bits("pack", num_tokens), 64), 0);
  }

  bool try_to_copy(const bool_view& keys, std::uint64_t num_blocks,
                   const detail::group_keys& place) {
    const std::uint64_t num_ranks = plan_.op.num_ranks;
    const bool has_ranks = keys.ndim == 2 && std::cmp_equal(keys.shape[1], num_ranks);
    if (!keys.has_length(num_blocks) || !(has_ranks || keys.ndim == 1)) return false;
    if (num_blocks == 0) return true;
    const Py_ssize_t block_step = keys.strides[0];
    const Py_ssize_t rank_step = has_ranks ? keys.strides[1] : 0;
    const bool is_in_order = place.block_stride == num_ranks &&
                             std::cmp_equal(block_step, num_ranks) &&
                             (num_ranks == 1 || (rank_step == 1 && place.rank_stride == 1));
    if (is_in_order) {
      std::memcpy(&keys_[place.first_bit], keys.data, num_blocks * num_ranks);
      return true;
    }
    for (std::uint64_t rank = 0; rank < num_ranks; ++rank) {
      const std::uint8_t* const from = keys.data + static_cast<Py_ssize_t>(rank) * rank_step;
      std::uint8_t* const to = &keys_[place.position(0, rank)];
      for (std::uint64_t block = 0, step = place.block_stride; block < num_blocks; ++block) {
        to[block * step] = from[static_cast<Py_ssize_t>(block) * block_step];
      }
    }
    return true;
  }

  /// For a list that has True or False for each block.
  bool try_to_copy_list(nb::handle keys, std::uint64_t num_blocks,
                        const detail::group_keys& place) {
    if (!PyList_Check(keys.ptr()) || nb::len(keys) != num_blocks) return false;
    for (std::uint64_t block = 0; block < num_blocks; ++block) {
      const PyObject* const item = NB_LIST_GET_ITEM(keys.ptr(), block);
      if (item != Py_True && item != Py_False) return false;
      for (std::uint64_t rank = 0; rank < plan_.op.num_ranks; ++rank) {
        keys_[place.position(block, rank)] = item == Py_True ? 1 : 0;
      }
    }
    return true;
  }

  const detail::model_plan& plan_;
  nb::handle as_bools_;
  std::uint64_t num_tokens_ = 0;
  std::vector<std::uint8_t> keys_;  ///< Of one prompt, padded to a multiple of 64.
};

/// `found` is a tuple or an array, with an item for each of `num_tokens`. `packed` has room for
/// them all. `blame(i)` is called with the number of a prompt that is wrong, before its error is
/// raised.
void pack_prompts(const bitmap::model& served, nb::handle found,
                  const nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig>& num_tokens,
                  nb::handle as_bools, nb::handle blame, nb::handle packed) {
  const borrowed_output out(packed);
  auto* next = static_cast<std::uint64_t*>(out.view.data);
  bool_packer packer(served, as_bools);
  const borrowed_bools whole(found);
  const bool is_one_array = whole.view.has_length(num_tokens.size());
  for (std::size_t i = 0; i < num_tokens.size(); ++i) {
    try {
      next = is_one_array && packer.try_to_lay_out(whole.view[i], num_tokens(i))
                 ? packer.flush(next)
                 : packer.pack(nb::object(found[i]), num_tokens(i), next);
    } catch (...) {
      blame(i);
      throw;
    }
  }
}

}  // namespace

void bind_packing(nb::module_& module) { module.def("pack_prompts", &pack_prompts); }

}  // namespace densefold::python

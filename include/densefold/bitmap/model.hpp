#pragma once

// A model as a serving engine describes it: in tokens, with a block size for each group of layers.
//
// Block i of a group holds the tokens [i b, (i + 1) b). A prefix of n b tokens needs every rank of
// the blocks that `attention` gives.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "densefold/bitmap/shape.hpp"

#pragma GCC visibility push(default)
namespace densefold::detail {
struct model_plan;
}

namespace densefold::bitmap {

enum class attention : std::uint8_t {
  full,            ///< [0, n).
  sliding_window,  ///< [max(0, n - k), n), with k from `window_rounding`.
  chunked_local,   ///< From the last multiple of the window to n: nothing, if n b is one.
  mamba,           ///< Block n - 1, which stands for the state at its end.
};

/// How many blocks a sliding window of W tokens needs. The two differ only if W is 1 more than a
/// multiple of b: for W = 33 and b = 16 they give 3 and 2.
enum class window_rounding : std::uint8_t {
  lmcache,  ///< ceil(W / b).
  vllm,     ///< max(1, ceil((W - 1) / b)), since the new token is part of its own window.
};

struct group {
  bitmap::attention attention = attention::full;
  std::uint64_t block_tokens = 0;
  /// Only for `sliding_window`, and for `chunked_local`, where it is a multiple of the block.
  std::uint64_t window_tokens = 0;
  /// For drafting with EAGLE or MTP: block n must be found too, and end within the cap. It is not
  /// retained. Only for `full` and `sliding_window`.
  bool look_ahead = false;
};

struct model_options {
  /// A hit is a multiple of this, and this of every block. By default their least common multiple.
  std::uint64_t alignment_tokens = 0;
  window_rounding rounding = window_rounding::lmcache;
  std::uint64_t num_ranks = 1;
  /// As in `shape`, but each group has its own number of blocks, and follows the group before it.
  /// `chunk_major` needs them all to have one block size.
  bitmap::layout layout = layout::group_major;
};

/// The blocks [begin, end) of one group.
struct block_range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  bool operator==(const block_range&) const = default;
};

/// Checked and prepared once. Copies are cheap, and threads may share one.
class model {
 public:
  /// Throws `argument_error` if a group breaks one of the rules above, and names that group.
  explicit model(std::vector<group> groups, const model_options& options = {});

  std::span<const group> groups() const;
  /// The options, with a default alignment replaced by its value.
  const model_options& options() const;

  /// The size of `found` for a prompt: a bit for each rank of each whole block of each group.
  std::uint64_t num_bits(std::uint64_t num_tokens) const;
  /// The index in `found` of the bit for one rank of one block.
  std::uint64_t position(std::uint64_t num_tokens, std::size_t group, std::uint64_t block,
                         std::uint64_t rank = 0) const;

  /// The blocks of a group that a hit needs. `hit_tokens` is a multiple of the alignment.
  block_range retained(std::uint64_t hit_tokens, std::size_t group) const;

 private:
  friend struct detail::model_plan;

  std::shared_ptr<const detail::model_plan> plan_;
};

}  // namespace densefold::bitmap
#pragma GCC visibility pop

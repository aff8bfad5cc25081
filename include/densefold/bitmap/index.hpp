#pragma once

// Which blocks each worker of a fleet has cached, and so each worker's exact hit for a prompt.
//
// A block is known by its group and by a 64-bit hash of the whole prefix up to its end. A prompt
// has a hash for every `hash_tokens()` tokens. A larger block takes the hash at its own end, as in
// vLLM: with hashes A B C D for blocks of 16, the blocks of 32 are B and D.
//
// Write the type as `bitmap::index`, since <strings.h> has a function of the same name.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "densefold/bitmap/model.hpp"
#include "densefold/context.hpp"

#pragma GCC visibility push(default)
namespace densefold::bitmap {

struct index_options {
  /// The tokens for each of a prompt's hashes. It divides every block. By default the largest that
  /// does.
  std::uint64_t hash_tokens = 0;
  /// The limit on `size_bytes`.
  std::uint64_t max_bytes = std::uint64_t{4} << 30;
};

/// What a worker says of its cache.
struct cache_event {
  enum class kind : std::uint8_t {
    stored,   ///< It has one more copy of each block.
    removed,  ///< It has one copy fewer of each block that it has.
    cleared,  ///< It has no block of any group.
  };

  cache_event::kind kind = kind::stored;
  std::size_t group = 0;
  std::span<const std::uint64_t> hashes{};
};

struct hashed_prompt {
  /// One for each whole `hash_tokens()` of the prompt.
  std::span<const std::uint64_t> hashes{};
  std::uint64_t num_tokens = 0;
  std::uint64_t cap_tokens = UINT64_MAX;  ///< As in `prompt`.
};

/// Any number of threads may call it at once, each with its own context. A prompt sees each change
/// whole or not at all. An unknown worker or group is an `argument_error`, and changes nothing.
/// Move-only.
class index {
 public:
  /// For workers 0 to `num_workers` - 1, up to 2^20 of them. A worker stands for all its ranks, so
  /// the model's `num_ranks` and `layout` play no part.
  index(const model& served, std::size_t num_workers, const index_options& options = {});
  index(index&&) noexcept;
  index& operator=(index&&) noexcept;
  ~index();

  /// The worker has these blocks. Adding one again changes nothing. Past `max_bytes` this throws
  /// `limit_error`, and adds none.
  void add(std::size_t worker, std::size_t group, std::span<const std::uint64_t> hashes);
  /// The worker has none of these blocks, whether or not it had them.
  void remove(std::size_t worker, std::size_t group, std::span<const std::uint64_t> hashes);
  /// Removes all the worker's blocks, and frees the memory that they took. It reads the whole
  /// table.
  void clear(std::size_t worker);

  /// Takes the events in order, as one change. They count copies, since vLLM can cache a block
  /// twice, and then reports each copy. A `stored` event that would pass `max_bytes` is left out,
  /// and `limit_error` is thrown after the others are taken, so that no hit is overstated.
  void apply(std::size_t worker, std::span<const cache_event> events);

  /// Each worker's hit, in tokens, by the rules of `find_hit`.
  std::vector<std::uint64_t> find_hits(context& ctx, const hashed_prompt& asked) const;
  /// Worker w's hit for prompt i is at i `num_workers()` + w.
  std::vector<std::uint64_t> find_hits(context& ctx, std::span<const hashed_prompt> prompts) const;
  /// `hits` is on the host. Allocates nothing once warm.
  void find_hits_into(context& ctx, std::span<const hashed_prompt> prompts,
                      std::span<std::uint64_t> hits) const;

  std::size_t num_workers() const;
  std::uint64_t hash_tokens() const;
  /// How many blocks a worker has, in all groups. Copies count once.
  std::uint64_t num_blocks(std::size_t worker) const;
  /// The memory that holds the blocks, which is 0 when there are none.
  std::uint64_t size_bytes() const;

 private:
  class state;

  std::unique_ptr<state> state_;
};

}  // namespace densefold::bitmap
#pragma GCC visibility pop

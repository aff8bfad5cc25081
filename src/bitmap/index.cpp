// The index's checks and locks. A lookup finds the holders of a prompt's blocks, and a backend
// folds them. One on the host reads the table's masks in place; any other gets a copy of those it
// needs.

#include "densefold/bitmap/index.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <numeric>
#include <shared_mutex>
#include <utility>

#include "bitmap/block_table.hpp"
#include "bitmap/planning.hpp"
#include "dispatch/operations/fleet.hpp"

namespace densefold::bitmap {

using namespace densefold::detail;

namespace {

/// A shared mutex at which readers queue behind a waiting writer. With glibc's own, a steady flow
/// of readers would keep a writer out for ever.
class fair_shared_mutex {
 public:
  std::unique_lock<std::shared_mutex> lock_to_write() {
    const std::lock_guard queued(entrance_);
    return std::unique_lock(mutex_);
  }

  std::shared_lock<std::shared_mutex> lock_to_read() {
    const std::lock_guard queued(entrance_);
    return std::shared_lock(mutex_);
  }

 private:
  std::mutex entrance_;
  std::shared_mutex mutex_;
};

std::uint64_t checked_hash_tokens(const model& served, std::uint64_t given) {
  std::uint64_t largest = 0;
  for (const group& each : served.groups()) largest = std::gcd(largest, each.block_tokens);
  if (given != 0 && largest % given != 0) {
    fail<argument_error>(during("index"), setting("hash_tokens", given), "; expected a divisor of ",
                         largest, ", so as to be one of every block");
  }
  return given != 0 ? given : largest;
}

std::size_t checked_num_workers(std::size_t given) {
  if (given < 1 || given > max_workers) {
    fail<argument_error>(during("index"), setting("num_workers", given), "; expected 1 to ",
                         max_workers);
  }
  return given;
}

}  // namespace

class index::state {
 public:
  state(const model& served, std::size_t num_workers, const index_options& options)
      : served_(served),
        plan_(model_plan::of(served_)),
        op_{plan_.rules.size(), checked_num_workers(num_workers), plan_.op.chunk_tokens},
        hash_tokens_(checked_hash_tokens(served, options.hash_tokens)),
        max_bytes_(options.max_bytes),
        table_(op_.mask_words()),
        num_blocks_(num_workers),
        gather_order_(plan_.rules.size()) {
    std::iota(gather_order_.begin(), gather_order_.end(), 0);
    std::ranges::stable_partition(gather_order_,
                                  [&](std::size_t group) { return plan_.rules[group].is_full(); });
    for (const std::size_t group : gather_order_) gathered_rules_.push_back(plan_.rules[group]);
  }

  std::size_t num_workers() const { return op_.num_workers; }
  std::uint64_t hash_tokens() const { return hash_tokens_; }

  std::uint64_t num_blocks(std::size_t worker) const {
    require_worker("num_blocks", worker);
    const auto lock = mutex_.lock_to_read();
    return num_blocks_[worker];
  }

  std::uint64_t size_bytes() const {
    const auto lock = mutex_.lock_to_read();
    return used_bytes();
  }

  void apply(const char* call, std::size_t worker, std::span<const cache_event> events,
             bool counts_copies) {
    require_worker(call, worker);
    for (const cache_event& each : events) require_event(call, each);
    const auto lock = mutex_.lock_to_write();
    std::uint64_t num_refused = 0;
    for (const cache_event& each : events) {
      if (each.kind == cache_event::kind::cleared) {
        clear(worker);
      } else if (each.kind == cache_event::kind::removed) {
        remove(worker, each, counts_copies);
      } else if (!try_to_store(worker, each, counts_copies)) {
        num_refused += each.hashes.size();
      }
    }
    table_.shrink();
    if (num_refused > 0) {
      fail<limit_error>(during(call), num_refused, " blocks of worker ", worker,
                        " were left out, since the index would pass its limit of ", max_bytes_,
                        " bytes; raise ", option("max_bytes"));
    }
  }

  void find_hits(dispatcher& to, std::span<const hashed_prompt> prompts,
                 std::span<std::uint64_t> hits) const {
    if (hits.size() != prompts.size() * num_workers()) {
      fail<argument_error>(during("find_hits"), "hits has ", hits.size(), " elements; expected ",
                           prompts.size() * num_workers(), ", one for each prompt and worker");
    }
    for (std::size_t i = 0; i < prompts.size(); ++i) require_prompt(prompts, i);

    // A batch goes in pieces: short enough not to keep a writer waiting, or large enough to be
    // worth a trip to a GPU or to another process.
    const backend_capabilities backend = to.capabilities();
    const bool copies_masks = backend.runs_on_gpu || backend.is_remote;
    std::uint64_t piece_bytes = copies_masks ? 16 << 20 : 64 << 10;
    if (const std::uint64_t budget = to.options().budget_bytes; copies_masks && budget > 1) {
      piece_bytes = std::min(piece_bytes, budget / 2);
    }
    const std::uint64_t block_bytes = sizeof(holders) + (copies_masks ? 8 * op_.mask_words() : 0);
    for (std::size_t first = 0, end = 0; first < prompts.size(); first = end) {
      std::uint64_t num_blocks = 0;
      for (; end < prompts.size(); ++end) {
        const std::uint64_t more = num_blocks + blocks_for(chunks_of(prompts[end]));
        const std::uint64_t hit_bytes = 8 * (end + 1 - first) * num_workers();
        if (end > first && more * block_bytes + hit_bytes > piece_bytes) break;
        num_blocks = more;
      }
      fold_piece(to, prompts.subspan(first, end - first), num_blocks, copies_masks,
                 hits.subspan(first * num_workers(), (end - first) * num_workers()));
    }
  }

 private:
  /// A worker, and a block's key.
  using held_block = std::pair<std::size_t, std::uint64_t>;
  /// What a node of `extra_copies_` takes from the heap.
  static constexpr std::uint64_t bytes_per_copied_block = 64;

  void require_worker(const char* call, std::size_t worker) const {
    if (worker >= num_workers()) {
      fail<argument_error>(during(call), "there is no worker ", worker, " among ", num_workers());
    }
  }

  void require_event(const char* call, const cache_event& event) const {
    if (event.kind > cache_event::kind::cleared) {
      fail<argument_error>(during(call), "there is no kind of event number ",
                           static_cast<int>(event.kind));
    }
    if (event.kind != cache_event::kind::cleared) require_group(call, plan_, event.group);
  }

  void require_prompt(std::span<const hashed_prompt> prompts, std::size_t i) const {
    const hashed_prompt& asked = prompts[i];
    const std::uint64_t expected = quick_divide(asked.num_tokens, hash_tokens_);
    if (asked.hashes.size() != expected) {
      fail<argument_error>(
          during("find_hits"), prompts.size() > 1 ? concat("prompt ", i) : "the prompt", " has ",
          asked.hashes.size(), " hashes; expected ", expected, ", one for each whole block of ",
          hash_tokens_, " in its ", asked.num_tokens, " tokens");
    }
  }

  std::uint64_t used_bytes() const {
    return table_.size_bytes() + extra_copies_.size() * bytes_per_copied_block;
  }

  bool try_to_store(std::size_t worker, const cache_event& event, bool counts_copies) {
    std::uint64_t num_held = 0;
    const block_table::counts wanted =
        table_.after_inserting(worker, event.group, event.hashes, num_held);
    const std::uint64_t for_copies =
        (extra_copies_.size() + (counts_copies ? num_held : 0)) * bytes_per_copied_block;
    if (for_copies > max_bytes_ || !table_.reserve(wanted, max_bytes_ - for_copies)) return false;
    for (const std::uint64_t hash : event.hashes) {
      const std::uint64_t key = block_table::key_of(event.group, hash);
      if (table_.insert(worker, key)) {
        ++num_blocks_[worker];
      } else if (counts_copies) {
        // A hash that repeats within the event had no room set aside. Not counting it can only
        // understate a hit.
        const bool has_room = used_bytes() + bytes_per_copied_block <= max_bytes_;
        if (has_room || extra_copies_.contains({worker, key})) ++extra_copies_[{worker, key}];
      }
    }
    return true;
  }

  void remove(std::size_t worker, const cache_event& event, bool counts_copies) {
    for (const std::uint64_t hash : event.hashes) {
      const std::uint64_t key = block_table::key_of(event.group, hash);
      if (const auto extra = extra_copies_.find({worker, key}); extra != extra_copies_.end()) {
        if (!counts_copies || --extra->second == 0) extra_copies_.erase(extra);
        if (counts_copies) continue;
      }
      if (table_.erase(worker, key)) --num_blocks_[worker];
    }
  }

  void clear(std::size_t worker) {
    if (std::exchange(num_blocks_[worker], 0) == 0) return;
    extra_copies_.erase(extra_copies_.lower_bound({worker, 0}),
                        extra_copies_.lower_bound({worker + 1, 0}));
    table_.erase_all(worker);
  }

  std::uint64_t chunks_of(const hashed_prompt& asked) const {
    return plan_.chunks_to_try(asked.num_tokens, asked.cap_tokens);
  }

  std::uint64_t blocks_for(std::uint64_t num_chunks) const {
    std::uint64_t total = 0;
    for (const group_rule& rule : plan_.rules) total += deciding_blocks(rule, num_chunks);
    return total;
  }

  /// Writes the holders of a prompt's blocks, and returns the longest length to try. That ends
  /// where no worker has a block of the first full group, so the rest of a new prompt is not looked
  /// up.
  std::uint64_t gather(const hashed_prompt& asked, holders* blocks) const {
    std::uint64_t num_chunks = chunks_of(asked);
    for (const std::size_t group : gather_order_) {
      if (num_chunks == 0) break;
      const group_rule& rule = plan_.rules[group];
      const std::uint64_t stride = rule.block_tokens / hash_tokens_;
      const std::uint64_t count = table_.look_up(group, &asked.hashes[stride - 1], stride,
                                                 group == gather_order_[0] && rule.is_full(),
                                                 {blocks, deciding_blocks(rule, num_chunks)});
      num_chunks =
          (count - std::min<std::uint64_t>(count, rule.look_ahead)) / rule.blocks_per_chunk;
      blocks += deciding_blocks(rule, num_chunks);
    }
    return num_chunks;
  }

  /// Copies the blocks' masks to `room`, and renumbers them.
  std::span<const std::uint64_t> copy_masks(std::span<holders> blocks, std::uint64_t* room) const {
    const std::uint64_t words = op_.mask_words();
    std::uint64_t count = 0;
    for (holders& each : blocks) {
      if (!each.is_mask()) continue;
      std::copy_n(&table_.masks()[each.mask_number() * words], words, room + count * words);
      each = holders::in_mask(count++);
    }
    return {room, count * words};
  }

  void fold_piece(dispatcher& to, std::span<const hashed_prompt> prompts, std::uint64_t most_blocks,
                  bool copies_masks, std::span<std::uint64_t> hits) const {
    const std::uint64_t copied_words = copies_masks ? most_blocks * op_.mask_words() : 0;
    const std::uint64_t num_words = copied_words + most_blocks + 2 * prompts.size();
    to.check_output_size("find_hits", 8 * num_words);
    auto* const room = to.plan_scratch().reserve<std::uint64_t>(num_words, to.report().costs);
    auto* const blocks = reinterpret_cast<holders*>(room + copied_words);
    const std::span requests(reinterpret_cast<fleet_request*>(blocks + most_blocks),
                             prompts.size());

    auto lock = mutex_.lock_to_read();
    std::uint64_t num_blocks = 0;
    for (std::size_t i = 0; i < prompts.size(); ++i) {
      requests[i] = {gather(prompts[i], blocks + num_blocks), num_blocks};
      num_blocks += blocks_for(requests[i].num_chunks);
    }
    const auto masks = copies_masks ? copy_masks({blocks, num_blocks}, room) : table_.masks();
    if (copies_masks) lock.unlock();

    fleet_operation op = op_;
    op.num_masks = masks.size() / op.mask_words();
    const std::array arguments{
        to_read(gathered_rules_.data(), std::span(gathered_rules_).size_bytes()),
        to_read(requests.data(), requests.size_bytes()),
        to_read(blocks, num_blocks * sizeof(holders)), to_write(hits.data(), hits.size_bytes())};
    const std::array parts{to_read(masks.data(), masks.size_bytes())};
    to.run(op, arguments, {parts});
  }

  const model served_;
  const model_plan& plan_;
  const fleet_operation op_;
  const std::uint64_t hash_tokens_;
  const std::uint64_t max_bytes_;

  mutable fair_shared_mutex mutex_;  ///< Guards the next three.
  block_table table_;
  std::vector<std::uint64_t> num_blocks_;  ///< For each worker.
  std::map<held_block, std::uint64_t> extra_copies_;

  /// The groups with the full ones first, and their rules in that order.
  std::vector<std::size_t> gather_order_;
  std::vector<group_rule> gathered_rules_;
};

index::index(const model& served, std::size_t num_workers, const index_options& options)
    : state_(std::make_unique<state>(served, num_workers, options)) {}

index::index(index&&) noexcept = default;
index& index::operator=(index&&) noexcept = default;
index::~index() = default;

void index::add(std::size_t worker, std::size_t group, std::span<const std::uint64_t> hashes) {
  state_->apply("add", worker, std::array{cache_event{cache_event::kind::stored, group, hashes}},
                false);
}

void index::remove(std::size_t worker, std::size_t group, std::span<const std::uint64_t> hashes) {
  state_->apply("remove", worker,
                std::array{cache_event{cache_event::kind::removed, group, hashes}}, false);
}

void index::clear(std::size_t worker) {
  state_->apply("clear", worker, std::array{cache_event{cache_event::kind::cleared}}, false);
}

void index::apply(std::size_t worker, std::span<const cache_event> events) {
  state_->apply("apply", worker, events, true);
}

std::vector<std::uint64_t> index::find_hits(context& ctx, const hashed_prompt& asked) const {
  return find_hits(ctx, std::span(&asked, 1));
}

std::vector<std::uint64_t> index::find_hits(context& ctx,
                                            std::span<const hashed_prompt> prompts) const {
  dispatcher& to = dispatcher::start_call(ctx);
  to.admit_output("find_hits", prompts.size() * num_workers() * sizeof(std::uint64_t));
  std::vector<std::uint64_t> hits(prompts.size() * num_workers());
  state_->find_hits(to, prompts, hits);
  return hits;
}

void index::find_hits_into(context& ctx, std::span<const hashed_prompt> prompts,
                           std::span<std::uint64_t> hits) const {
  state_->find_hits(dispatcher::start_call(ctx), prompts, hits);
}

std::size_t index::num_workers() const { return state_->num_workers(); }

std::uint64_t index::hash_tokens() const { return state_->hash_tokens(); }

std::uint64_t index::num_blocks(std::size_t worker) const { return state_->num_blocks(worker); }

std::uint64_t index::size_bytes() const { return state_->size_bytes(); }

}  // namespace densefold::bitmap

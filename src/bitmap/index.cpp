// The index's checks and locks. A lookup copies the masks of a prompt's blocks under the lock, and
// a backend folds them after it is released.

#include "densefold/bitmap/index.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <mutex>
#include <numeric>
#include <shared_mutex>
#include <tuple>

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
        num_blocks_(num_workers),
        gather_order_(plan_.rules.size()) {
    std::iota(gather_order_.begin(), gather_order_.end(), 0);
    std::ranges::stable_partition(gather_order_,
                                  [&](std::size_t group) { return plan_.rules[group].is_full(); });
    for (const std::size_t group : gather_order_) {
      tables_.emplace_back(op_.mask_words());
      gathered_rules_.push_back(plan_.rules[group]);
    }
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
    for (std::size_t i = 0; i < prompts.size(); ++i) require_prompt(to, prompts, i);

    // A batch goes in pieces: small enough to stay in the CPU's cache, or large enough to be worth
    // a trip to a GPU or to another process.
    const backend_capabilities backend = to.capabilities();
    const std::uint64_t piece_bytes = backend.runs_on_gpu || backend.is_remote ? 64 << 20 : 1 << 18;
    for (std::size_t first = 0, end = 0; first < prompts.size(); first = end) {
      std::uint64_t size_bytes = 0;
      for (; end < prompts.size() && size_bytes < piece_bytes; ++end) {
        size_bytes += sizeof(fleet_request) + most_masks(prompts[end]) * mask_bytes();
      }
      fold_piece(to, prompts.subspan(first, end - first), size_bytes,
                 hits.subspan(first * num_workers(), (end - first) * num_workers()));
    }
  }

 private:
  /// A worker, a group and a hash.
  using held_block = std::tuple<std::size_t, std::size_t, std::uint64_t>;
  /// What a node of `extra_copies_` takes from the heap.
  static constexpr std::uint64_t bytes_per_copied_block = 80;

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

  void require_prompt(const dispatcher& to, std::span<const hashed_prompt> prompts,
                      std::size_t i) const {
    const hashed_prompt& asked = prompts[i];
    const std::uint64_t expected = quick_divide(asked.num_tokens, hash_tokens_);
    if (asked.hashes.size() != expected) {
      fail<argument_error>(
          during("find_hits"), prompts.size() > 1 ? concat("prompt ", i) : "the prompt", " has ",
          asked.hashes.size(), " hashes; expected ", expected, ", one for each whole block of ",
          hash_tokens_, " in its ", asked.num_tokens, " tokens");
    }
    to.check_output_size("find_hits", most_masks(asked) * mask_bytes());
  }

  std::uint64_t used_bytes() const {
    std::uint64_t total = extra_copies_.size() * bytes_per_copied_block;
    for (const block_table& each : tables_) total += each.size_bytes();
    return total;
  }

  bool try_to_store(std::size_t worker, const cache_event& event, bool counts_copies) {
    block_table& table = tables_[event.group];
    std::uint64_t num_held = 0;
    const block_table::counts wanted = table.after_inserting(worker, event.hashes, num_held);
    const std::uint64_t taken =
        used_bytes() + (counts_copies ? num_held * bytes_per_copied_block : 0);
    if (taken > max_bytes_ || !table.reserve(wanted, max_bytes_ - taken)) return false;
    for (const std::uint64_t hash : event.hashes) {
      if (table.insert(worker, hash)) {
        ++num_blocks_[worker];
      } else if (counts_copies) {
        ++extra_copies_[{worker, event.group, hash}];
      }
    }
    return true;
  }

  void remove(std::size_t worker, const cache_event& event, bool counts_copies) {
    block_table& table = tables_[event.group];
    for (const std::uint64_t hash : event.hashes) {
      const auto extra = extra_copies_.find({worker, event.group, hash});
      if (extra != extra_copies_.end()) {
        if (!counts_copies || --extra->second == 0) extra_copies_.erase(extra);
        if (counts_copies) continue;
      }
      if (table.erase(worker, hash)) --num_blocks_[worker];
    }
    table.shrink();
  }

  void clear(std::size_t worker) {
    if (num_blocks_[worker] == 0) return;
    num_blocks_[worker] = 0;
    extra_copies_.erase(extra_copies_.lower_bound({worker, 0, 0}),
                        extra_copies_.lower_bound({worker + 1, 0, 0}));
    for (block_table& table : tables_) {
      table.erase_all(worker);
      table.shrink();
    }
  }

  std::uint64_t mask_bytes() const { return 8 * op_.mask_words(); }

  std::uint64_t masks_for(std::uint64_t num_chunks) const {
    std::uint64_t total = 0;
    for (const group_rule& rule : plan_.rules) total += deciding_blocks(rule, num_chunks);
    return total;
  }

  std::uint64_t most_masks(const hashed_prompt& asked) const {
    return masks_for(plan_.chunks_to_try(asked.num_tokens, asked.cap_tokens));
  }

  /// Writes a prompt's masks, and returns the longest length to try. That ends where no worker has
  /// a block of the first full group, so the rest of a new prompt is not even looked up.
  std::uint64_t gather(const hashed_prompt& asked, std::uint64_t* masks) const {
    std::uint64_t num_chunks = plan_.chunks_to_try(asked.num_tokens, asked.cap_tokens);
    const auto lock = mutex_.lock_to_read();
    for (const std::size_t group : gather_order_) {
      if (num_chunks == 0) break;
      const group_rule& rule = plan_.rules[group];
      const std::uint64_t stride = rule.block_tokens / hash_tokens_;
      const std::uint64_t count = tables_[group].gather(
          &asked.hashes[stride - 1], stride, deciding_blocks(rule, num_chunks),
          group == gather_order_[0] && rule.is_full(), masks);
      num_chunks =
          (count - std::min<std::uint64_t>(count, rule.look_ahead)) / rule.blocks_per_chunk;
      masks += deciding_blocks(rule, num_chunks) * op_.mask_words();
    }
    return num_chunks;
  }

  void fold_piece(dispatcher& to, std::span<const hashed_prompt> prompts, std::uint64_t size_bytes,
                  std::span<std::uint64_t> hits) const {
    auto* const masks = to.plan_scratch().reserve<std::uint64_t>(size_bytes / 8, to.report().costs);
    const std::span requests(
        reinterpret_cast<fleet_request*>(masks + size_bytes / 8) - prompts.size(), prompts.size());
    std::uint64_t num_masks = 0;
    for (std::size_t i = 0; i < prompts.size(); ++i) {
      requests[i] = {gather(prompts[i], masks + num_masks * op_.mask_words()), num_masks};
      num_masks += masks_for(requests[i].num_chunks);
    }
    const std::array arguments{
        to_read(gathered_rules_.data(), std::span(gathered_rules_).size_bytes()),
        to_read(requests.data(), requests.size_bytes()), to_write(hits.data(), hits.size_bytes())};
    const std::array parts{to_read(masks, num_masks * mask_bytes())};
    to.run(op_, arguments, {parts});
  }

  const model served_;
  const model_plan& plan_;
  const fleet_operation op_;
  const std::uint64_t hash_tokens_;
  const std::uint64_t max_bytes_;

  mutable fair_shared_mutex mutex_;        ///< Guards the next three.
  std::deque<block_table> tables_;         ///< For each group.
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

#pragma once

#include <cstdint>
#include <vector>

#include "base/errors.hpp"

namespace densefold::detail::replay {

/// For each worker, a set of the keys 0 to `num_keys` - 1, in the order of their last use. Beyond
/// four bytes a key, memory follows what the workers hold.
class lru_caches {
 public:
  lru_caches(std::uint64_t num_keys, std::uint32_t num_workers)
      : first_copy_(num_keys, none), nodes_(num_workers) {
    for (std::uint32_t worker = 0; worker < num_workers; ++worker) {
      nodes_[worker].older = nodes_[worker].newer = worker;
    }
  }

  bool contains(std::uint32_t worker, std::uint64_t key) const { return find(worker, key) != none; }

  /// Adds the key, or makes it the newest. Returns whether it was added.
  bool use(std::uint32_t worker, std::uint64_t key) {
    std::uint32_t at = find(worker, key);
    const bool is_new = at == none;
    if (is_new) {
      at = take_free_node();
      nodes_[at] = {.key = key, .worker = worker, .next_copy = first_copy_[key]};
      first_copy_[key] = at;
    } else {
      unlink(at);
    }
    const std::uint32_t newest = nodes_[worker].older;
    nodes_[at].older = newest;
    nodes_[at].newer = worker;
    nodes_[newest].newer = nodes_[worker].older = at;
    return is_new;
  }

  /// Removes the worker's oldest key, which there must be, and returns it.
  std::uint64_t evict(std::uint32_t worker) {
    const std::uint32_t at = nodes_[worker].newer;
    unlink(at);
    std::uint32_t* link = &first_copy_[nodes_[at].key];
    while (*link != at) link = &nodes_[*link].next_copy;
    *link = nodes_[at].next_copy;
    free_nodes_.push_back(at);
    return nodes_[at].key;
  }

 private:
  static constexpr std::uint32_t none = UINT32_MAX;

  /// A worker's keys form a ring, in which node `worker` lies between the newest and the oldest.
  struct node {
    std::uint64_t key = 0;
    std::uint32_t worker = 0;
    std::uint32_t next_copy = none;  ///< The same key on another worker.
    std::uint32_t older = none;
    std::uint32_t newer = none;
  };

  std::uint32_t find(std::uint32_t worker, std::uint64_t key) const {
    std::uint32_t at = first_copy_[key];
    while (at != none && nodes_[at].worker != worker) at = nodes_[at].next_copy;
    return at;
  }

  void unlink(std::uint32_t at) {
    nodes_[nodes_[at].older].newer = nodes_[at].newer;
    nodes_[nodes_[at].newer].older = nodes_[at].older;
  }

  std::uint32_t take_free_node() {
    if (free_nodes_.empty()) {
      if (nodes_.size() == none) fail<limit_error>("the caches pass the limit of 2^32 entries");
      nodes_.emplace_back();
      return nodes_.size() - 1;
    }
    const std::uint32_t at = free_nodes_.back();
    free_nodes_.pop_back();
    return at;
  }

  std::vector<std::uint32_t> first_copy_;  ///< For each key.
  std::vector<node> nodes_;
  std::vector<std::uint32_t> free_nodes_;
};

}  // namespace densefold::detail::replay

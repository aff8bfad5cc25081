#pragma once

#include <cstdint>
#include <vector>

namespace densefold::cli {

/// The `capacity` most recently used of the keys 0 to `num_keys` - 1.
class lru_set {
 public:
  lru_set(std::uint64_t num_keys, std::uint64_t capacity)
      : links_(num_keys + 1), end_(num_keys), capacity_(capacity) {
    links_[end_] = {end_, end_};
  }

  std::uint64_t size() const { return size_; }
  bool contains(std::uint64_t key) const { return links_[key].older != absent; }

  /// Adds the key, or makes it the newest.
  void use(std::uint64_t key) {
    if (contains(key)) remove(key);
    links_[key] = {links_[end_].older, end_};
    links_[links_[key].older].newer = key;
    links_[end_].older = key;
    if (++size_ > capacity_) remove(links_[end_].newer);
  }

 private:
  static constexpr std::uint64_t absent = UINT64_MAX;

  struct link {
    std::uint64_t older = absent;
    std::uint64_t newer = absent;
  };

  void remove(std::uint64_t key) {
    const auto [older, newer] = links_[key];
    links_[older].newer = newer;
    links_[newer].older = older;
    links_[key] = {};
    --size_;
  }

  std::vector<link> links_;  ///< A ring, in which `end_` lies between the newest and the oldest.
  std::uint64_t end_;
  std::uint64_t capacity_;
  std::uint64_t size_ = 0;
};

}  // namespace densefold::cli

#include "scene/laps.hpp"

#include <cstring>
#include <utility>

#include "densefold/error.hpp"
#include "dispatch/operations/evt_words.hpp"

namespace densefold::scene {
namespace {

std::uint32_t word_at(const std::string& words, std::size_t offset, std::size_t word_size) {
  std::uint32_t word = 0;
  std::memcpy(&word, &words[offset], word_size);
  return word;
}

}  // namespace

laps::laps(events::raw_format format, std::string words)
    : words_(std::move(words)), word_size_(format == events::raw_format::evt2 ? 4 : 2) {
  static_assert(std::uint32_t{detail::evt2::time_high} == detail::evt3::time_high);
  const std::size_t high_bits = 8 * word_size_ - 4;
  high_mask_ = (1U << high_bits) - 1;
  for (std::size_t at = 0; at + word_size_ <= words_.size(); at += word_size_) {
    if (word_at(words_, at, word_size_) >> high_bits == detail::evt3::time_high) {
      high_offsets_.push_back(at);
    }
  }
  if (high_offsets_.empty()) throw argument_error("laps: the words never give a time");
  period_ = word_at(words_, high_offsets_.back(), word_size_) -
            word_at(words_, high_offsets_.front(), word_size_) + 1;
}

std::string_view laps::next() {
  if (!std::exchange(has_begun_, true)) return words_;
  for (const std::size_t at : high_offsets_) {
    const std::uint32_t word = word_at(words_, at, word_size_);
    const std::uint32_t later = (word & ~high_mask_) | ((word + period_) & high_mask_);
    std::memcpy(&words_[at], &later, word_size_);
  }
  return words_;
}

}  // namespace densefold::scene

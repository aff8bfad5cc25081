#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

namespace densefold::test {

template <class Word>
std::string little_endian(std::initializer_list<Word> words) {
  return {reinterpret_cast<const char*>(words.begin()), words.size() * sizeof(Word)};
}

inline std::string words32(std::initializer_list<std::uint32_t> words) {
  return little_endian(words);
}

inline std::string big_endian32(std::initializer_list<std::uint32_t> words) {
  std::string bytes;
  for (const std::uint32_t word : words) bytes += words32({__builtin_bswap32(word)});
  return bytes;
}

inline std::string bytes8(std::initializer_list<std::uint8_t> bytes) {
  return little_endian(bytes);
}

}  // namespace densefold::test

#pragma once

// What travels on a connection. docs/protocol.md is the specification.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/bit_words.hpp"
#include "base/errors.hpp"
#include "densefold/error.hpp"
#include "remote/protocol/fields.hpp"

namespace densefold::detail::remote {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::uint32_t frame_magic = 0x444C4644;  // "DFLD"
inline constexpr std::uint16_t protocol_version = 2;
inline constexpr std::uint32_t max_payload_bytes = 64 << 20;
/// The most bytes of one list of buffers that travel inside the frame.
inline constexpr std::uint64_t max_inline_bytes = 8 << 10;
/// The most shared files that a server maps for one client.
inline constexpr unsigned max_regions = 64;

/// After `hello`, these are the calls of `backend`.
enum class verb : std::uint16_t { hello, run, begin, push, pull };

/// Any status but `ok` names a type of exception, and the payload is its message.
enum class status : std::uint32_t {
  ok,
  argument_error,
  data_error,
  limit_error,
  backend_error,  ///< Ends the connection.
};

struct frame_header {
  std::uint32_t magic = frame_magic;
  std::uint16_t version = protocol_version;
  remote::verb verb = verb::hello;
  std::uint64_t request_id = 0;
  remote::status status = status::ok;
  std::uint32_t payload_bytes = 0;
};
static_assert(sizeof(frame_header) == 24);

struct frame {
  frame_header header;
  std::span<const std::byte> payload;
};

/// The other side broke the protocol.
struct protocol_error : backend_error {
  using backend_error::backend_error;
};

/// The size of the frame that starts with `received`, or that of a header if one is not yet whole.
/// Throws `protocol_error` as soon as these bytes cannot start a frame.
std::size_t frame_size(std::span<const std::byte> received);

/// Splits exactly one whole frame into its header and its payload.
frame frame_in(std::span<const std::byte> whole);

status status_of(const std::exception& thrown);

/// Throws the exception that a reply holds, whose status must not be `ok`.
[[noreturn]] void throw_reply(const frame& reply);

// A payload is a row of 64-bit words. A number is one word, a struct is its `fields`, and a variant
// is its index and then its value. Bytes are padded to whole words.

inline constexpr std::size_t word_bytes = sizeof(std::uint64_t);

/// Makes one frame at a time, in memory that it keeps.
class frame_writer {
 public:
  frame_writer& start() {
    size_ = sizeof(frame_header);
    return *this;
  }

  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  void put_bytes(std::span<const std::byte> bytes) {
    const std::span room = extend(round_up(bytes.size(), word_bytes));
    std::fill(std::ranges::copy(bytes, room.begin()).out, room.end(), std::byte{});
  }

  /// Its length, and then its bytes.
  void put_text(std::string_view text) {
    put(text.size());
    put_bytes(std::as_bytes(std::span(text)));
  }

  /// The frame, which is valid until the next `start`.
  std::span<const std::byte> finish(frame_header header) {
    header.payload_bytes = size_ - sizeof header;
    std::memcpy(bytes_.data(), &header, sizeof header);
    return {bytes_.data(), size_};
  }

  /// The whole reply to a `request` that failed with `thrown`. `throw_reply` decodes it.
  std::span<const std::byte> failure(frame_header request, const std::exception& thrown);

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_class_v<T>) {
      fields(*this, const_cast<T&>(value));
    } else if constexpr (std::is_same_v<T, double>) {
      put(std::bit_cast<std::uint64_t>(value));
    } else {
      const auto word = static_cast<std::uint64_t>(value);
      std::memcpy(extend(word_bytes).data(), &word, word_bytes);
    }
  }

  template <class... Kinds>
  void put(const std::variant<Kinds...>& value) {
    put(value.index());
    std::visit([this](const auto& kind) { this->put(kind); }, value);
  }

  std::span<std::byte> extend(std::size_t more) {
    if (size_ + more > bytes_.size()) grow(size_ + more);
    size_ += more;
    return {bytes_.data() + size_ - more, more};
  }

  [[gnu::noinline]] void grow(std::size_t size) {
    constexpr std::size_t max_size = sizeof(frame_header) + max_payload_bytes;
    if (size > max_size) {
      fail<limit_error>(
          "the call has too many samples or buffers for a backend in another process: "
          "their list passes the fixed limit of ",
          max_payload_bytes, " bytes");
    }
    bytes_.resize(std::min(2 * size, max_size));
  }

  std::vector<std::byte> bytes_ = std::vector<std::byte>(3 * max_inline_bytes);
  std::size_t size_ = sizeof(frame_header);
};

/// Throws `protocol_error` if the payload ends too soon, or a word does not fit its type.
class payload_reader {
 public:
  explicit payload_reader(std::span<const std::byte> payload) : rest_(payload) {}

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  template <class T>
  T take() {
    T value{};
    get(value);
    return value;
  }

  std::span<const std::byte> take_bytes(std::uint64_t size) {
    if (size > rest_.size() / word_bytes * word_bytes) {
      fail<protocol_error>("a payload ends too soon");
    }
    return std::exchange(rest_, rest_.subspan(round_up(size, word_bytes))).first(size);
  }

  std::string_view take_text() {
    const std::span bytes = take_bytes(take<std::uint64_t>());
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  bool is_at_end() const { return rest_.empty(); }
  void expect_end() const {
    if (!rest_.empty()) fail<protocol_error>("a payload has ", rest_.size(), " bytes too many");
  }

 private:
  template <class Word>
  Word take_word(Word least, Word greatest) {
    Word word = 0;
    std::memcpy(&word, take_bytes(word_bytes).data(), word_bytes);
    if (word < least || word > greatest) {
      fail<protocol_error>("a payload has ", word, " where ", least, " to ", greatest, " belongs");
    }
    return word;
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_class_v<T>) {
      fields(*this, value);
    } else if constexpr (std::is_same_v<T, double>) {
      value = std::bit_cast<double>(take<std::uint64_t>());
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(take_word<std::uint64_t>(0, static_cast<std::uint64_t>(last_of(T{}))));
    } else {
      using wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
      value = static_cast<T>(
          take_word<wide>(std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
    }
  }

  template <class... Kinds>
  void get(std::variant<Kinds...>& value) {
    const auto index = take_word<std::uint64_t>(0, sizeof...(Kinds) - 1);
    std::uint64_t each = 0;
    ((each++ == index ? get(value.template emplace<Kinds>()) : void()), ...);
  }

  std::span<const std::byte> rest_;
};

}  // namespace densefold::detail::remote

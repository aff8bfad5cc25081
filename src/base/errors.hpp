#pragma once

// How errors and warnings are put together. An option is named through one of the parts below,
// never as plain text, so that the command can show its flag instead:
//
//     fail<argument_error>(during("frames"), setting("bins", -1), "; expected at least 1");

#include <concepts>
#include <cstdint>
#include <exception>
#include <initializer_list>
#include <string>
#include <string_view>

#include "densefold/error.hpp"

// Exported for the other libraries and the command, but not public.
#pragma GCC visibility push(default)
namespace densefold::detail {

/// Something to be written into a message, which it borrows. All parts have this one type so that
/// the code that writes them is compiled once, and not for each of a thousand errors.
class message_part {
 public:
  message_part(std::string_view text) : kind_(kind::text), size_(text.size()), text_(text.data()) {}
  message_part(const std::string& text) : message_part(std::string_view(text)) {}
  message_part(const char* text) : kind_(kind::c_string), text_(text) {}
  message_part(const message& words) : kind_(kind::message), message_(&words) {}
  message_part(char letter) : kind_(kind::letter), signed_(letter) {}
  template <std::signed_integral T>
  message_part(T number) : kind_(kind::signed_number), signed_(number) {}
  template <std::unsigned_integral T>
  message_part(T number) : kind_(kind::unsigned_number), unsigned_(number) {}
  /// It is written with 15 digits at most.
  template <std::floating_point T>
  message_part(T number) : kind_(kind::real), real_(static_cast<double>(number)) {}

  void append_to(message& whole) const;

 private:
  enum class kind : std::uint8_t {
    text,
    c_string,
    message,
    letter,
    signed_number,
    unsigned_number,
    real
  };

  kind kind_;
  std::size_t size_ = 0;
  union {
    const char* text_;
    const message* message_;
    std::int64_t signed_;
    std::uint64_t unsigned_;
    double real_;
  };
};

message join_parts(std::initializer_list<message_part> parts);
std::string join_text(std::initializer_list<message_part> parts);
message mention(message::role role, std::string_view name, std::string_view words);

}  // namespace densefold::detail
#pragma GCC visibility pop

namespace densefold::detail {

/// The parts as plain text.
template <class... Parts>
std::string concat(const Parts&... parts) {
  return join_text({parts...});
}

/// The parts as a message. Those that are messages keep their mentions.
template <class... Parts>
message compose(const Parts&... parts) {
  return join_parts({parts...});
}

inline void append_to(message& whole, const message& part) { message_part(part).append_to(whole); }

/// "frames: "
inline message during(std::string_view call) {
  return mention(message::role::call, call, concat(call, ": "));
}

/// The option's name, or other `words` that stand for it.
inline message option(std::string_view name, std::string_view words = {}) {
  return mention(message::role::name, name, words.empty() ? name : words);
}

/// "the option columns", for a name that would pass for an ordinary word.
inline message the_option(std::string_view name) {
  return option(name, concat("the option ", name));
}

/// The value of an option whose name may imply a unit.
template <class Value>
message value_of(std::string_view name, const Value& value) {
  return compose(value, mention(message::role::unit, name, {}));
}

/// "max_gap_us is 5"
template <class Value>
message setting(std::string_view name, const Value& value) {
  return compose(option(name), " is ", value_of(name, value));
}

/// Marks the advice before it as something that this option would do. It adds no text.
inline message hint(std::string_view name) { return mention(message::role::hint, name, {}); }

inline message message_of(const std::exception& thrown) {
  const auto* ours = dynamic_cast<const error*>(&thrown);
  return ours != nullptr ? ours->message() : message(thrown.what());
}

template <class Error>
[[noreturn, gnu::cold, gnu::noinline]] void throw_joined(
    std::initializer_list<message_part> parts) {
  throw Error(join_parts(parts));
}

/// Throws `Error` with the parts joined. Out of line, so that a check costs only its branch.
template <class Error, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Parts... parts) {  // NOLINT(performance-*)
  throw_joined<Error>({parts...});
}

}  // namespace densefold::detail

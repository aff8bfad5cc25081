#pragma once

// How errors and warnings are put together. An option is named through one of the parts below,
// never as plain text, so that the command can show its flag instead:
//
//     fail<argument_error>(during("frames"), setting("bins", -1), "; expected at least 1");

#include <exception>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>

#include "densefold/error.hpp"

namespace densefold::detail {

/// The parts as plain text.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.precision(15);
  (text << ... << parts);
  return text.str();
}

inline void append_to(message& whole, const message& part) {
  for (message::mention each : part.mentions) {
    each.begin += whole.text.size();
    each.end += whole.text.size();
    whole.mentions.push_back(std::move(each));
  }
  whole.text += part.text;
}

/// The parts as a message. Those that are messages keep their mentions.
template <class... Parts>
message compose(const Parts&... parts) {
  message whole;
  const auto add = [&]<class Part>(const Part& part) {
    if constexpr (std::is_same_v<Part, message>) {
      append_to(whole, part);
    } else if constexpr (std::is_convertible_v<Part, std::string_view>) {
      whole.text += part;
    } else {
      whole.text += concat(part);
    }
  };
  (add(parts), ...);
  return whole;
}

inline message mention(message::role role, std::string_view name, std::string words) {
  message made(std::move(words));
  made.mentions.push_back({role, std::string(name), 0, made.text.size()});
  return made;
}

/// "frames: "
inline message during(std::string_view call) {
  return mention(message::role::call, call, std::string(call) + ": ");
}

/// The option's name, or other `words` that stand for it.
inline message option(std::string_view name, std::string_view words = {}) {
  return mention(message::role::name, name, std::string(words.empty() ? name : words));
}

/// "the option columns", for a name that would pass for an ordinary word.
inline message the_option(std::string_view name) {
  return option(name, "the option " + std::string(name));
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

/// Throws `Error` with the parts joined. Out of line, so that a check costs only its branch.
template <class Error, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Parts... parts) {  // NOLINT(performance-*)
  throw Error(compose(parts...));
}

}  // namespace densefold::detail

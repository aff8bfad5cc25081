#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "densefold/version.hpp"

#pragma GCC visibility push(default)
namespace densefold {

/// Text that knows where it mentions an option, so that a front end can put its own name there.
struct message {
  enum class role : std::uint8_t {
    call,  ///< The opening that names the function, as in "frames: ".
    name,  ///< Words that stand for the option.
    unit,  ///< The place after the option's value, where a unit could go.
    hint,  ///< The place after advice that the option carries out.
  };

  struct mention {
    message::role role = role::name;
    std::string name{};  ///< The option's name, as in "max_gap_us", or the function's.
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  message() = default;
  message(std::string plain) : text(std::move(plain)) {}
  message(const char* plain) : text(plain) {}

  std::string text;
  std::vector<mention> mentions;  ///< In the order of the text.
};

/// The base of what densefold throws. After any error the context is still usable, and the
/// contents of the call's output are unspecified.
class error : public std::runtime_error {
 public:
  explicit error(densefold::message cause)
      : std::runtime_error(cause.text),
        message_(std::make_shared<const densefold::message>(std::move(cause))) {}

  /// The option that is at fault, or that would fix the error, as in "bins". Empty if none is.
  std::string_view parameter() const noexcept {
    for (const densefold::message::mention& each : message_->mentions) {
      if (each.role != densefold::message::role::call) return each.name;
    }
    return {};
  }

  /// The text of `what`, with all the options that it mentions.
  const densefold::message& message() const noexcept { return *message_; }

 private:
  std::shared_ptr<const densefold::message> message_;  ///< Shared, so that a copy cannot throw.
};

/// The call is wrong whatever the data: an option, a shape or a type.
struct argument_error : error {
  using error::error;
};

/// The data is wrong: a damaged file, or a time that jumps.
struct data_error : error {
  using error::error;
};

/// A size is past a stated limit, or memory ran out.
struct limit_error : error {
  using error::error;
};

/// A backend is unavailable, or has failed.
struct backend_error : error {
  using error::error;
};

/// A file could not be opened, read or written.
struct io_error : error {
  using error::error;
};

/// The caller asked for a stop.
struct cancelled_error : error {
  using error::error;
};

}  // namespace densefold
#pragma GCC visibility pop

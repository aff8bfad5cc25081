#include "cli/window_flags.hpp"

#include "cli/values.hpp"
#include "core/fail.hpp"

namespace densefold::cli {

flag window_flags::bins_flag() {
  return {"--bins", "N", "N windows of equal duration",
          [this](auto text) { bins_ = parse_integer(text, 1); }};
}

flag window_flags::window_flag() {
  return {"--window", "DURATION", "Windows of this duration, as in 50ms",
          [this](auto text) { window_us_ = parse_length_us(text); }};
}

flag window_flags::overlap_flag(std::string help) {
  return {"--overlap", "AMOUNT", std::move(help), [this](auto text) { overlap_ = text; }};
}

flag window_flags::partial_flag() {
  return {"--partial", "ACTION", "For a last, partial window: keep or drop [keep; tonic: drop]",
          [this](auto text) {
            keep_partial_ = parse_choice<bool>(text, {{"keep", true}, {"drop", false}});
          }};
}

flag window_flags::merge_flag() {
  return {"--merge-polarities", "", "One channel in place of OFF and ON",
          [this](auto) { merge_polarities_ = true; }};
}

double window_flags::overlap() const {
  try {
    return window_us_ != 0 ? parse_duration_us(overlap_) : parse_number(overlap_);
  } catch (const argument_error& wrong) {
    detail::fail<argument_error>("--overlap: ", wrong.what());
  }
}

}  // namespace densefold::cli

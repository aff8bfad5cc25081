#include "base/errors.hpp"

#include <array>
#include <charconv>

namespace densefold::detail {

void message_part::append_to(message& whole) const {
  const auto append_number = [&](auto... value_and_format) {
    std::array<char, 32> digits{};
    whole.text.append(digits.data(),
                      std::to_chars(digits.begin(), digits.end(), value_and_format...).ptr);
  };
  switch (kind_) {
    case kind::text: whole.text.append(text_, size_); return;
    case kind::c_string: whole.text.append(text_); return;
    case kind::letter: whole.text += static_cast<char>(signed_); return;
    case kind::signed_number: return append_number(signed_);
    case kind::unsigned_number: return append_number(unsigned_);
    case kind::real: return append_number(real_, std::chars_format::general, 15);
    case kind::message:
      for (message::mention each : message_->mentions) {
        each.begin += whole.text.size();
        each.end += whole.text.size();
        whole.mentions.push_back(std::move(each));
      }
      whole.text += message_->text;
  }
}

message join_parts(std::initializer_list<message_part> parts) {
  message whole;
  for (const message_part& part : parts) part.append_to(whole);
  return whole;
}

std::string join_text(std::initializer_list<message_part> parts) { return join_parts(parts).text; }

message mention(message::role role, std::string_view name, std::string_view words) {
  message made{std::string(words)};
  made.mentions.push_back({role, std::string(name), 0, made.text.size()});
  return made;
}

}  // namespace densefold::detail

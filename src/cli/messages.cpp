#include "cli/messages.hpp"

#include <algorithm>
#include <iostream>
#include <map>

#include "base/wording.hpp"
#include "events/representations/descriptor.hpp"

namespace densefold::cli {
namespace {

std::string flag_for(std::string name) {
  for (const events::representation& each : detail::all_representations()) {
    for (const detail::parameter& own : detail::descriptor_of(each).parameters) {
      if (own.name == name && !own.flag.empty()) return std::string(own.flag);
    }
  }
  const std::map<std::string, std::string> irregular{{"alignment_tokens", "--alignment"},
                                                     {"budget_bytes", "--budget"},
                                                     {"duration_us", "--window"},
                                                     {"entry_bytes", "--entry-size"},
                                                     {"hot_pixel_hz", "--hot-pixels"},
                                                     {"max_buffered_events", "--max-buffered"},
                                                     {"max_client_bytes", "--max-client-memory"},
                                                     {"max_output_bytes", "--max-output"},
                                                     {"sort", "--time-jump sort"},
                                                     {"times_us", "--ends"}};
  if (irregular.contains(name)) return irregular.at(name);
  if (name.ends_with("_us")) name.resize(name.size() - 3);
  std::ranges::replace(name, '_', '-');
  return "--" + name;
}

std::string words_for(const message::mention& mention) {
  switch (mention.role) {
    case message::role::name: return flag_for(mention.name);
    case message::role::hint: return " (" + flag_for(mention.name) + ")";
    // The name max_gap_us tells the unit of the value. The flag --max-gap does not, so it is added.
    case message::role::unit: return mention.name.ends_with("_us") ? " us" : "";
    default: return "";
  }
}

}  // namespace

std::string worded(const message& said) {
  std::string text;
  std::size_t done = 0;
  for (const message::mention& each : said.mentions) {
    text.append(said.text, done, each.begin - done).append(words_for(each));
    done = each.end;
  }
  return text.append(said.text, done);
}

void warn(const message& said) {
  std::cerr << "densefold: warning: " << detail::printable(worded(said)) << '\n';
}

void report_error(const message& said) {
  std::cerr << "densefold: error: " << detail::printable(worded(said)) << '\n';
}

}  // namespace densefold::cli

#include "io/read/flaws.hpp"

namespace densefold::detail {

std::string cut_short(std::uint64_t partial_bytes, std::string_view piece) {
  return concat("the file was cut short: ignored ", counted(partial_bytes, "byte"),
                " of a partial ", piece);
}

void warn_of(const events::raw_tally& tally, std::vector<message>& warnings) {
  if (tally.unplaced_events > 0) {
    warnings.push_back(concat("skipped ", counted(tally.unplaced_events, "event"),
                              " at the start, before the stream gave a time and a position"));
  }
  if (tally.clock_setbacks > 0) {
    warnings.push_back(concat("the sensor's clock goes back ",
                              counted(tally.clock_setbacks, "time"),
                              " without wrapping; the data may be damaged"));
  }
  if (tally.runaway_events > 0) {
    warnings.push_back(concat("held ", counted(tally.runaway_events, "event"),
                              " at x = 65535, where vectors ran past it; the data is damaged"));
  }
}

void fail_in_cut_header(const input_file& file) {
  fail<data_error>(file.name(), " was cut short inside its header");
}

}  // namespace densefold::detail

#include "io/raw.hpp"

#include "core/fail.hpp"
#include "io/evt2.hpp"
#include "io/evt3.hpp"
#include "io/raw_camera.hpp"
#include "io/wording.hpp"

namespace densefold::detail {
namespace {

/// Makes room for a file as dense as its first block, so that the columns seldom have to move.
void reserve_for(std::uint64_t file_bytes, events::table& first_block) {
  const std::uint64_t expected = first_block.size() * (file_bytes / input_file::block_bytes + 1);
  const std::uint64_t room = expected + expected / 4;
  first_block.t.reserve(room);
  first_block.x.reserve(room);
  first_block.y.reserve(room);
  first_block.p.reserve(room);
}

void warn_of(const evt_tally& tally, std::vector<std::string>& warnings) {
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

template <class State>
void read_words(input_file& file, io::recording& result) {
  constexpr std::size_t word_bytes = sizeof(typename State::word);
  State state;
  std::uint64_t blocks = 0;
  for (std::string_view block = file.peek(); block.size() >= word_bytes; block = file.peek()) {
    block.remove_suffix(block.size() % word_bytes);
    decode(state, block, result.events);
    file.consume(block.size());
    if (++blocks == 1) reserve_for(file.size_bytes().value_or(0), result.events);
  }
  result.triggers = state.tally.triggers;
  warn_of(state.tally, result.warnings);
  if (blocks > 0 && !state.high.is_known) {
    result.warnings.emplace_back("the data never gives a time; the header may not belong to it");
  }
  if (const std::size_t left = file.peek().size(); left > 0) {
    result.warnings.push_back(
        concat("the file was cut short: ignored ", counted(left, "byte"), " of a partial word"));
  }
}

}  // namespace

io::recording read_raw(input_file& file, const prophesee_header& header) {
  io::recording result;
  result.sensor = raw_sensor(header, result.warnings);
  if (header.is_cut()) result.warnings.emplace_back("the file was cut short inside its header");

  const std::string encoding = raw_encoding(header);
  if (encoding == "EVT2") {
    result.format = "evt2";
    read_words<evt2_state>(file, result);
  } else if (encoding == "EVT3") {
    result.format = "evt3";
    read_words<evt3_state>(file, result);
  } else if (encoding.empty()) {
    fail<data_error>(file.name(),
                     ": the header does not tell the encoding, by a format line, an evt line or a "
                     "known system_ID; begin the file with \"% evt 2.0\" or \"% evt 3.0\"");
  } else {
    fail<data_error>(file.name(), " is Prophesee RAW in the encoding ",
                     encoding == "EVT21" ? "EVT2.1 (EVT21)" : encoding,
                     "; densefold reads EVT2 and EVT3");
  }
  return result;
}

}  // namespace densefold::detail

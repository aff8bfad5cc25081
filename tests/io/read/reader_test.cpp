#include "densefold/io/reader.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <thread>

#include "densefold/events/decoder.hpp"
#include "io/event_rows.hpp"
#include "io/files.hpp"
#include "io/write/evt_encoder.hpp"
#include "scene/scene.hpp"
#include "support/allocation_counter.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

class block_reading : public ::testing::TestWithParam<events::raw_format> {
 protected:
  static event_rows rest_of_events(io::reader& file) {
    event_rows rows;
    for (events::view block = file.next_events(); block.size > 0; block = file.next_events()) {
      for (std::size_t i = 0; i < block.size; ++i) {
        rows.push_back({static_cast<const std::int64_t*>(block.t.data)[i],
                        static_cast<const std::uint16_t*>(block.x.data)[i],
                        static_cast<const std::uint16_t*>(block.y.data)[i],
                        static_cast<const std::int8_t*>(block.p.data)[i]});
      }
    }
    return rows;
  }

  /// Expects every block but the last to have `block_bytes`.
  std::string rest_of_words(io::reader& file, std::uint64_t max_bytes, std::size_t block_bytes) {
    std::string all;
    for (;;) {
      const auto [format, block] = file.next_raw(max_bytes);
      EXPECT_EQ(format, GetParam());
      if (block.size == 0) return all;
      EXPECT_TRUE(all.size() % block_bytes == 0 && block.size <= block_bytes) << all.size();
      all.append(static_cast<const char*>(block.data), block.size);
    }
  }

  io::reader open(std::string_view contents) { return io::reader(folder.write("file", contents)); }

  /// Its writer hands over a few odd bytes at a time.
  io::reader open_pipe(const std::string& contents) {
    EXPECT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
    writer = std::jthread([this, contents] {
      std::ofstream pipe(folder / "pipe", std::ios::binary);
      for (std::size_t at = 0; at < contents.size(); at += 4099) {
        pipe << std::string_view(contents).substr(at, 4099) << std::flush;
      }
    });
    return io::reader(folder / "pipe");
  }

  const bool is_evt2 = GetParam() == events::raw_format::evt2;
  const std::size_t word_size = is_evt2 ? 4 : 2;
  const events::table sent = scene::generate({.sensor = {640, 480}, .count = 80'000});
  const std::string header = detail::evt_encoder(GetParam()).header(events::sensor_size{640, 480});
  const std::string words = detail::evt_encoder(GetParam()).encode(sent);
  const std::string trigger = is_evt2 ? evt2({0xA0000001}) : evt3({0xA001});
  scratch_folder folder;
  std::jthread writer;
};

INSTANTIATE_TEST_SUITE_P(of, block_reading,
                         ::testing::Values(events::raw_format::evt2, events::raw_format::evt3),
                         [](const auto& format) { return format.index == 0 ? "evt2" : "evt3"; });

TEST_P(block_reading, gives_events_in_blocks_and_tells_its_position) {
  io::reader file = open(header + words);
  EXPECT_EQ(file.sensor(), (events::sensor_size{640, 480}));
  EXPECT_EQ(file.format(), is_evt2 ? "evt2" : "evt3");
  EXPECT_EQ(file.raw_format(), GetParam());
  EXPECT_EQ(file.position_bytes(), header.size());
  EXPECT_EQ(file.size_bytes(), header.size() + words.size());

  const std::size_t first_block = file.next_events().size;
  ASSERT_LT(first_block, sent.size() / 2);
  io::reader moved = std::move(file);
  const event_rows all = rows_of(sent);
  EXPECT_TRUE(rest_of_events(moved) == event_rows(all.begin() + first_block, all.end()));
  EXPECT_EQ(moved.next_events().size, 0U);
  EXPECT_EQ(moved.position_bytes(), moved.size_bytes());
  EXPECT_EQ(moved.warnings(), std::vector<std::string>());
}

TEST_P(block_reading, an_empty_block_is_the_end_and_not_a_silence) {
  std::string silence;
  for (int i = 0; i < 100'000; ++i) silence += trigger;
  io::reader file = open(header + words.substr(0, word_size) + silence + words);
  EXPECT_TRUE(rest_of_events(file) == rows_of(sent));
  EXPECT_EQ(file.num_triggers(), 100'000U);
}

TEST_P(block_reading, gives_whole_words_in_blocks_of_the_size_asked) {
  io::reader file = open(header + words);
  for (const std::uint64_t max_bytes :
       {std::uint64_t{0}, std::uint64_t{1001}, std::uint64_t{200'003}, std::uint64_t{UINT64_MAX}}) {
    const std::size_t block_bytes = std::max(max_bytes / word_size, std::uint64_t{1}) * word_size;
    EXPECT_TRUE(rest_of_words(file, max_bytes, block_bytes) == words) << max_bytes;
    file.rewind();
  }
}

TEST_P(block_reading, allocates_nothing_when_warm) {
  io::reader file = open(header + words);
  file.next_raw(1 << 16);
  EXPECT_EQ(count_heap_allocations([&] {
              while (file.next_raw(1 << 16).bytes.size > 0) continue;
            }),
            0U);
}

TEST_P(block_reading, takes_events_from_a_pipe_once) {
  io::reader pipe = open_pipe(header + words);
  EXPECT_EQ(pipe.size_bytes(), std::nullopt);
  EXPECT_FALSE(pipe.can_rewind());
  EXPECT_TRUE(fails_with<io_error>({"pipe", "second time"}, [&] { pipe.rewind(); }));
  EXPECT_TRUE(rest_of_events(pipe) == rows_of(sent));
  EXPECT_EQ(pipe.position_bytes(), header.size() + words.size());
}

TEST_P(block_reading, takes_words_from_a_pipe) {
  io::reader pipe = open_pipe(header + words);
  EXPECT_TRUE(rest_of_words(pipe, 150'000, 150'000) == words);
}

TEST_P(block_reading, one_pass_takes_events_or_words_and_a_rewind_starts_afresh) {
  io::reader file = open(header + words + trigger);
  ASSERT_TRUE(file.can_rewind());
  file.next_raw(100);
  EXPECT_TRUE(fails_with<argument_error>({"not both"}, [&] { file.next_events(); }));
  for (int pass = 0; pass < 2; ++pass) {
    file.rewind();
    EXPECT_EQ(file.position_bytes(), header.size());
    EXPECT_TRUE(rest_of_events(file) == rows_of(sent));
    EXPECT_EQ(file.num_triggers(), 1U);
    EXPECT_TRUE(fails_with<argument_error>({"not both"}, [&] { file.next_raw(); }));
  }
}

TEST_P(block_reading, a_file_cut_inside_a_word_gives_the_rest_and_a_warning) {
  const std::string warning = "the file was cut short: ignored 1 byte of a partial word";
  io::reader file = open(header + words + trigger.substr(0, 1));
  EXPECT_TRUE(rest_of_events(file) == rows_of(sent));
  EXPECT_EQ(file.warnings(), std::vector{warning});

  // The odd byte comes with the last words, or on its own.
  for (const std::size_t block_bytes : {words.size() + word_size, words.size()}) {
    file.rewind();
    EXPECT_EQ(file.warnings(), std::vector<std::string>());
    EXPECT_TRUE(rest_of_words(file, block_bytes, block_bytes) == words);
    EXPECT_EQ(file.warnings(), std::vector{warning});
  }
}

TEST_P(block_reading, a_file_that_shrinks_while_it_is_read_ends_early_with_a_warning) {
  io::reader file = open(header + words + words);
  std::filesystem::resize_file(folder / "file", header.size() + words.size());
  EXPECT_TRUE(rest_of_events(file) == rows_of(sent));
  ASSERT_EQ(file.warnings().size(), 1U);
  EXPECT_TRUE(mentions(file.warnings()[0], "shrank"));
}

TEST_P(block_reading, warns_of_what_another_decoder_found) {
  io::reader file = open(header + words);
  const std::vector<std::string> warnings = file.warnings({.unplaced_events = 3});
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_TRUE(mentions(warnings[0], "skipped 3 events"));
}

}  // namespace
}  // namespace densefold::test

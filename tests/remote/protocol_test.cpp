// Frames are written here by hand, from docs/protocol.md.

#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <random>

#include "dispatch/operations/event_math.hpp"
#include "remote/conversations.hpp"
#include "remote/counting.hpp"
#include "support/errors.hpp"

namespace densefold::test {
namespace {

using words = std::vector<std::int64_t>;

std::string bytes_of(const words& all) {
  return {reinterpret_cast<const char*>(all.data()), 8 * all.size()};
}

std::string frame_of(std::int64_t verb, const words& payload, std::int64_t version = 2) {
  const auto length = static_cast<std::int64_t>(8 * payload.size());
  return bytes_of({0x444C4644 | version << 32 | verb << 48, 77, length << 32}) + bytes_of(payload);
}

words joined(std::initializer_list<words> parts) {
  words all;
  for (const words& each : parts) all.insert(all.end(), each.begin(), each.end());
  return all;
}

const std::string hello = frame_of(0, {0, 0, 0, 0});
const words no_regions{0, 0};
/// With no format of events, and no samples.
const words bytes_encoding(19);

/// A run of `highest_bit` whose one part is `buffer`.
std::string highest_bit_of(std::int64_t num_bits, const words& buffer,
                           const words& regions = no_regions) {
  return frame_of(1, joined({regions, {1, num_bits}, {0}, bytes_encoding, {1}, buffer}));
}

class protocol : public ::testing::Test {
 protected:
  void SetUp() override { reconnect(); }

  void reconnect() { link = remote::channel(remote::connect_to(server.path), remote::no_timeout); }

  remote::frame ask(const std::string& bytes, std::span<const int> files = {}) {
    link.send(std::as_bytes(std::span(bytes)), files);
    return reply();
  }

  remote::frame reply() {
    const auto received = link.receive(std::chrono::seconds(30));
    if (!received) throw std::runtime_error("there was no reply");
    return *received;
  }

  static std::int64_t word_of(const remote::frame& reply, std::size_t index) {
    std::int64_t word = 0;
    std::memcpy(&word, &reply.payload[8 * index], 8);
    return word;
  }

  /// And that the connection is closed, and others are still served.
  void expect_refusal(const remote::frame& answer, std::string_view phrase) {
    EXPECT_TRUE(fails_with<backend_error>({phrase}, [&] { remote::throw_reply(answer); }));
    EXPECT_FALSE(link.receive(std::chrono::seconds(30)));
    reconnect();
    EXPECT_EQ(ask(hello).header.status, remote::status::ok);
  }

  static constexpr std::size_t hit = 8;  ///< Its place in a reply.
  running_server server;
  remote::channel link{{}, remote::no_timeout};
};

TEST_F(protocol, the_documented_example_is_answered_as_documented) {
  const remote::frame greeting = ask(hello);
  EXPECT_EQ(std::string(reinterpret_cast<const char*>(greeting.payload.data()), 24),
            bytes_of({std::int64_t{16} << 30, 3, 'c' | 'p' << 8 | 'u' << 16}));

  // Of 4 chunks with full attention, the third is missing.
  const words fold{0, 4, 1, 1, 0, 0, 2, 0, 0};
  const words arguments{4, 0, 0, 0, 8, -1, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 1};
  const remote::frame answer = ask(
      frame_of(1, joined({no_regions, fold, arguments, bytes_encoding, {1, 0, 0, 0, 1, 0b1011}})));
  ASSERT_EQ(answer.header.status, remote::status::ok);
  EXPECT_EQ(answer.header.request_id, 77);
  ASSERT_EQ(answer.payload.size(), 8 * 12);
  EXPECT_EQ(word_of(answer, hit), 2);
  EXPECT_EQ(word_of(answer, 11), 0b11);
}

TEST_F(protocol, a_wrong_header_is_refused_without_waiting_for_more) {
  expect_refusal(ask("GET"), "DFLD");
  expect_refusal(ask(frame_of(1, {}, 3).substr(0, 6)), "version 3; expected 2");
  expect_refusal(ask(frame_of(5, {})), "unknown verb 5");
  const std::int64_t oversized = (64 << 20) + 1;
  expect_refusal(ask(hello.substr(0, 16) + bytes_of({oversized << 32})), "limit of 67108864");
  expect_refusal(ask(hello), "must be hello, and no other");
  expect_refusal(ask(hello + hello), "before the last one was answered");
}

TEST_F(protocol, a_client_of_the_first_version_is_told_to_upgrade) {
  expect_refusal(ask(frame_of(0, {0, 0, 0, 0}, 1)), "version 1; expected 2. Run one release");
}

TEST_F(protocol, a_truncated_frame_is_refused) {
  for (const std::size_t size : {1, 23, 24, 55}) {
    link.send(std::as_bytes(std::span(hello).first(size)));
    shutdown(link.socket().number(), SHUT_WR);
    expect_refusal(reply(), "cut short after " + std::to_string(size));
  }
  expect_refusal(ask(highest_bit_of(128, {0, 0, 0, 16, 0})), "ends too soon");
  expect_refusal(ask(highest_bit_of(64, {0, 0, 0, 8, 0, 0})), "8 bytes too many");
  expect_refusal(ask(frame_of(1, {0, 0, 8})), "8 where 0 to 7 belongs");
}

TEST_F(protocol, a_stalled_client_delays_no_other_and_is_dropped) {
  link.send(std::as_bytes(std::span(hello).first(30)));
  context other = context::open(server.name);
  EXPECT_TRUE(counting_job(50, 1).is_right_on(other));
  expect_refusal(reply(), "stalled");
}

TEST_F(protocol, a_buffer_must_be_inside_a_sealed_region) {
  const detail::shared_block block(4096);
  block.mapping.data()[4095] = std::byte{0x40};
  const std::array file{block.file.number()};
  const words attach{0, 1};
  ask(hello);
  EXPECT_EQ(word_of(ask(highest_bit_of(16, {0, 1, 4094, 2}, attach), file), hit), 15);
  EXPECT_EQ(word_of(ask(highest_bit_of(8, {0, 1, 4095, 1}, {1, 0})), hit), 7);
  expect_refusal(ask(highest_bit_of(8, {0, 1, 0, 1})), "region 1, which is not attached");
  expect_refusal(ask(highest_bit_of(8, {0, 65, 0, 1})), "region 65");
  expect_refusal(ask(highest_bit_of(16, {0, 1, 4095, 2}, attach), file), "not inside its region");
  expect_refusal(ask(highest_bit_of(16, {0, 1, -1, 2}, attach), file), "not inside its region");
  expect_refusal(ask(highest_bit_of(8, {0, 1, 0, 1}, attach)), "0 descriptors");
  expect_refusal(ask(highest_bit_of(8, {0, 0, 0, 8193})), "more than 8192 bytes");

  const detail::file_descriptor unsealed(memfd_create("test", MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(unsealed.number(), 4096), 0);
  expect_refusal(ask(highest_bit_of(8, {0, 1, 0, 1}, attach), std::array{unsealed.number()}),
                 "sealed against shrinking");
}

TEST_F(protocol, an_operation_that_does_not_fit_its_buffers_is_refused_and_the_client_stays) {
  const auto is_refused = [&](const std::string& request, std::string_view phrase) {
    return fails_with<argument_error>({phrase}, [&] { remote::throw_reply(ask(request)); });
  };
  ask(hello);
  EXPECT_TRUE(is_refused(highest_bit_of(65, {0, 0, 0, 8, 0}), "has 8 bytes; expected 9"));
  EXPECT_TRUE(is_refused(frame_of(4, joined({no_regions, {0, 1, 0, 0}})), "no stream under way"));
  EXPECT_TRUE(is_refused(frame_of(2, joined({no_regions, {1, 8}, {0}})), "only a job"));
  EXPECT_EQ(word_of(ask(highest_bit_of(64, {0, 0, 0, 8, 5})), hit), 3);
}

TEST_F(protocol, a_fleet_is_checked_against_its_masks) {
  // Three workers, and one group with a window of a block of 16. The prompt has two blocks, of
  // which the first has a mask.
  constexpr std::int64_t first_mask = INT64_MIN;
  const auto fleet_of = [](std::int64_t num_workers, const words& request,
                           std::int64_t second_block = 2) {
    return frame_of(1, joined({no_regions,
                               {7, 1, num_workers, 16, 1},
                               {4, 0, 0, 0, 32, 16, 1, 1, 0, 0, 0, 0, 16},
                               request,
                               {0, 0, 0, 16, first_mask, second_block, 1, 0, 0, 24},
                               bytes_encoding,
                               {1, 0, 0, 0, 8, 0b11011}}));
  };
  const auto is_refused = [&](const std::string& request, std::string_view phrase) {
    return fails_with<argument_error>({phrase}, [&] { remote::throw_reply(ask(request)); });
  };
  ask(hello);
  EXPECT_TRUE(is_refused(fleet_of(3, {3, 0}), "has 16 bytes; expected 24"));
  EXPECT_TRUE(is_refused(fleet_of(3, {2, 0}, first_mask + 1), "mask is missing"));
  EXPECT_TRUE(is_refused(fleet_of(3, {2, 0}, 4), "worker is out of range"));
  EXPECT_TRUE(is_refused(fleet_of(3, {2, 0}, 1 << 21), "worker is out of range"));
  EXPECT_TRUE(is_refused(fleet_of(3, {2, 1}), "does not follow"));
  EXPECT_TRUE(is_refused(fleet_of(3, {-1, 0}), "too long"));
  EXPECT_TRUE(is_refused(fleet_of(4, {2, 0}), "hits"));
  EXPECT_TRUE(is_refused(fleet_of(0, {2, 0}), "out of range"));
  const remote::frame answer = ask(fleet_of(3, {2, 0}));
  ASSERT_EQ(answer.payload.size(), 8 * 14);
  EXPECT_EQ((words{word_of(answer, 11), word_of(answer, 12), word_of(answer, 13)}),
            (words{16, 32, 0}));
}

/// What a client throws for a `data_error` with that payload.
data_error error_from(const std::string& payload) try {
  remote::throw_reply({{.status = remote::status::data_error}, std::as_bytes(std::span(payload))});
} catch (const data_error& thrown) {
  return thrown;
}

std::string payload_for(const message& cause) {
  remote::frame_writer writer;
  const std::span payload = remote::frame_in(writer.failure({}, data_error(cause))).payload;
  return {reinterpret_cast<const char*>(payload.data()), payload.size()};
}

const std::string bins_text("bins is 0\0\0\0\0\0\0\0", 16);
const std::int64_t bins_name = 'b' | 'i' << 8 | 'n' << 16 | 's' << 24;

TEST(error_replies, have_their_mentions_after_a_nul_as_documented) {
  const std::string payload = bins_text + bytes_of({1, 0, 4, 4, bins_name, 2, 9, 9, 4, bins_name});
  EXPECT_EQ(payload_for(detail::setting("bins", 0)), payload);
  const message got = error_from(payload).message();
  EXPECT_EQ(got.text, "bins is 0");
  ASSERT_EQ(got.mentions.size(), 2);
  EXPECT_EQ(got.mentions[0].end, 4);
  EXPECT_EQ(got.mentions[1].role, message::role::unit);
  EXPECT_EQ(got.mentions[1].name, "bins");
  EXPECT_EQ(got.mentions[1].begin, 9);
}

TEST(error_replies, suit_a_peer_that_knows_no_mentions_at_any_length) {
  for (std::size_t size = 0; size <= 16; ++size) {
    const std::string text(size, 'a');
    EXPECT_EQ(payload_for(text), text);
    EXPECT_EQ(error_from(text).what(), text);
    const std::string payload = payload_for(detail::compose(text, detail::hint("sort")));
    EXPECT_EQ(std::runtime_error(payload).what(), text);
    EXPECT_EQ(error_from(payload).parameter(), "sort");
  }
}

TEST(error_replies, keep_only_their_text_if_a_mention_is_malformed) {
  for (const words& wrong :
       std::vector<words>{{4, 0, 4, 4, bins_name},                         // An unknown role
                          {1, 0, 10, 4, bins_name},                        // Past the text
                          {1, -1, 4, 4, bins_name},                        // Before it
                          {1, 5, 4, 4, bins_name},                         // Backwards
                          {1, 0, 4, 4, bins_name, 1, 3, 5, 4, bins_name},  // Overlapping
                          {1, 0, 4, 9, bins_name},  // A name past the payload
                          {1, 0, 4, -1, bins_name},
                          {1, 0}}) {
    const message got = error_from(bins_text + bytes_of(wrong)).message();
    EXPECT_EQ(got.text, "bins is 0");
    EXPECT_TRUE(got.mentions.empty());
  }
}

// As constants, which do not compile if a signed number overflows.
TEST(damaged_conversations, wrap_weights_that_do_not_fit) {
  constexpr detail::accumulate_rule op{.scale = INT64_MAX, .span = 5};
  constexpr detail::weight_pair weights = detail::weights_of(op, {.end = 3}, 2, true);
  EXPECT_EQ(weights.own, 7);
  EXPECT_EQ(weights.next, -2);
  constexpr std::int64_t sum = detail::wrapping_sum(INT64_MAX, 1);
  EXPECT_EQ(sum, INT64_MIN);
}

// scripts/fuzz does the same at length.
TEST(damaged_conversations, are_answered_or_refused) {
  std::mt19937_64 random(8);
  constexpr std::array<std::int64_t, 9> odd{0, 1, 2, 3, 7, -1, 65536, INT32_MAX, INT64_MAX};
  std::size_t num_refused = 0;
  std::size_t num_taken = 0;
  for (const std::string& said : sample_conversations()) {
    const std::size_t num_frames = replay(said, "cpu");
    ASSERT_GE(num_frames, 2);
    for (int round = 0; round < 150; ++round) {
      std::string damaged = said;
      std::memcpy(&damaged[random() % (said.size() / 8) * 8], &odd[random() % odd.size()], 8);
      ++(replay(damaged, "cpu") < num_frames ? num_refused : num_taken);
    }
  }
  EXPECT_GT(num_refused, 500);
  EXPECT_GT(num_taken, 500);
}

}  // namespace
}  // namespace densefold::test

// AEDAT 4: packets of several streams, each a FlatBuffer that is compressed on its own.

#include <algorithm>
#include <exception>
#include <utility>

#include "io/read/aedat/aedat4_encoding.hpp"
#include "io/read/block_source.hpp"
#include "io/read/compressed/batch_decompressor.hpp"
#include "io/read/formats.hpp"
#include "io/read/tables/stored_values.hpp"

namespace densefold::detail {
namespace {

/// A packet of a stream that is being read. Its buffers are reused for later packets.
struct aedat4_packet {
  static constexpr std::size_t max_bytes = std::size_t{1} << 30;

  std::uint64_t offset = 0;
  aedat4_streams::role role{};
  bool is_cut = false;  ///< The file ends inside it.
  std::string stored;
  std::string output;

  std::string_view records;  ///< Those not yet given out.
  std::vector<events::trigger> triggers;
  std::exception_ptr failure;  ///< Thrown when the packets before it have been given.
};

bool is_sane_time(std::int64_t t) { return t > -time_scale::limit_us && t < time_scale::limit_us; }

class aedat4_source final : public block_source {
 public:
  aedat4_source(input_file& file, const io::open_options& options)
      : block_source(file, "aedat4"), decompressor_(options.threads) {
    constexpr std::size_t start = std::string_view("#!AER-DAT4.0\r\n").size();
    constexpr std::size_t max_header_bytes = std::size_t{16} << 20;
    if (file.peek(start + 4).size() < start + 4) fail_in_cut_header(file);
    file.consume(start);
    const std::size_t size = 4 + std::size_t{load_little<std::uint32_t>(file.peek(0).data())};
    if (size > max_header_bytes) fail_ahead(0, "the header claims ", size, " bytes, over 16 MiB");
    const std::string buffer(file.peek(size).substr(0, size));
    if (buffer.size() < size) fail_in_cut_header(file);

    const std::optional<aedat4_header> header = aedat4_header_in(buffer);
    if (!header || header->description.empty()) fail_ahead(0, "the header is not valid");
    choose_codec(header->compression);
    if (header->table_offset >= 0) table_offset_ = header->table_offset;
    aedat4_streams streams(file, header->description,
                           start + (header->description.data() - buffer.data()), options.stream,
                           warnings_);
    roles_ = std::move(streams.roles);
    sensor_ = streams.sensor;
    bottom_row_ = streams.bottom_row;
    file.consume(size);
  }

  std::optional<bookmark> mark() const override {
    if (is_inside_packet_) return std::nullopt;
    return bookmark{next_ < batch_size_ ? batch_[next_].offset : file_.position_bytes()};
  }

  void resume(const bookmark& place) override {
    file_.seek(place.position);
    next_ = batch_size_ = batch_bytes_ = 0;
    is_inside_packet_ = has_ended_ = false;
  }

 private:
  using role = aedat4_streams::role;

  struct packet_header {
    std::int32_t stream;
    std::int32_t payload_bytes;
  };

  static constexpr std::uint64_t no_table = UINT64_MAX;
  /// Compressed bytes for each thread: enough to be worth waking it, and few enough that their
  /// events fit in its cache.
  static constexpr std::size_t share_bytes = std::size_t{256} << 10;
  static constexpr std::size_t max_batch_size = 64;

  void choose_codec(std::int32_t compression) {
    enum : std::uint8_t { none, lz4, lz4_high, zstd, zstd_high };
    if (compression < none || compression > zstd_high) {
      refuse(file_, concat("AEDAT 4 with compression of the kind ", compression));
    }
    if (compression == none) return;
    codec_ = compression < zstd ? codec::lz4 : codec::zstd;
  }

  std::size_t decode(event_block out) override {
    if (next_ == batch_size_ && !load_batch()) return end();
    std::size_t count = 0;
    for (; next_ < batch_size_; ++next_) {
      aedat4_packet& packet = batch_[next_];
      const std::size_t left = packet.records.size() / sizeof(aedat4_event);
      // Blocks end between packets if they can, because a slice can begin only at the start of a
      // packet.
      if (count > 0 && (packet.failure || count + left > event_block::capacity)) break;
      if (packet.failure) std::rethrow_exception(packet.failure);
      const std::size_t taken = std::min(left, event_block::capacity);
      take_events(packet, taken, out.from(count));
      count += taken;
      is_inside_packet_ = taken < left;
      if (is_inside_packet_) break;
      for (const events::trigger& edge : packet.triggers) pass_trigger(edge);
    }
    return count;
  }

  void take_events(aedat4_packet& packet, std::size_t count, event_block out) const {
    const char* const records = packet.records.data();
    bool are_sane = true;
    for (std::size_t i = 0; i < count; ++i) {
      const auto event = load_little<aedat4_event>(records + i * sizeof(aedat4_event));
      out.set(i, event.t, event.x, event.y, event.is_on != 0 ? 1 : 0);
      are_sane &= is_sane_time(event.t);
    }
    if (const std::optional<std::uint16_t> bottom = bottom_row_) {
      for (std::size_t i = 0; i < count; ++i) out.y[i] = *bottom - out.y[i];
    }
    if (!are_sane) fail_in(packet, "an event's time is out of range");
    packet.records.remove_prefix(count * sizeof(aedat4_event));
  }

  /// Reads some packets, and unpacks them on several threads. Returns false at the end. Batches
  /// start small, so that a slice reads little that it does not need.
  bool load_batch() {
    next_ = batch_size_ = 0;
    std::size_t bytes = 0;
    while (!has_ended_ && bytes <= batch_bytes_ && batch_size_ < max_batch_size) {
      const bool would_wait = !file_.size_bytes() && file_.peek(0).empty();
      if (would_wait && batch_size_ > 0) break;
      aedat4_packet& packet = batch_[batch_size_];
      try {
        if (!read_packet(packet)) continue;
      } catch (const data_error&) {
        packet.failure = std::current_exception();
        has_ended_ = true;
      }
      bytes += packet.stored.size();
      ++batch_size_;
    }
    if (codec_ && bytes >= share_bytes / 4) decompressor_.enable_threads();
    batch_bytes_ = std::min(2 * bytes, decompressor_.num_threads() * share_bytes);
    decompressor_.run(batch_size_, [this](std::size_t i, std::size_t thread) {
      try {
        if (!batch_[i].failure) unpack(batch_[i], thread);
      } catch (const data_error&) {
        batch_[i].failure = std::current_exception();
      }
    });
    return batch_size_ > 0;
  }

  /// Returns false if the next packet is of another stream, or there is none.
  bool read_packet(aedat4_packet& packet) {
    packet.offset = file_.position_bytes();
    packet.records = {};
    packet.triggers.clear();
    packet.failure = nullptr;
    const std::string_view ahead = file_.peek(sizeof(packet_header));
    if (packet.offset == table_offset_ || ahead.size() < sizeof(packet_header)) {
      has_ended_ = true;
      if (packet.offset != table_offset_ && (!ahead.empty() || table_offset_ != no_table)) {
        cut_offset_ = packet.offset;
      }
      return false;
    }
    const auto header = load_little<packet_header>(ahead.data());
    check(header);
    file_.consume(sizeof header);

    packet.role = roles_.at(header.stream);
    const std::size_t size = header.payload_bytes;
    if (packet.role != role::skipped) packet.stored = file_.peek(size).substr(0, size);
    packet.is_cut = has_ended_ = file_.skip(size) < size;
    if (packet.is_cut) cut_offset_ = packet.offset;
    return packet.role != role::skipped;
  }

  void check(packet_header header) const {
    const auto [stream, size] = header;
    if (!roles_.contains(stream)) fail_ahead(0, "a packet is of the unknown stream ", stream);
    if (size < 0 || std::cmp_greater(size, aedat4_packet::max_bytes)) {
      fail_ahead(0, "a packet claims ", size, " bytes; the limit is 1 GiB");
    }
    if (file_.position_bytes() + sizeof header + size > table_offset_) {
      fail_ahead(0, "a packet runs past byte ", table_offset_, ", where their table should begin");
    }
  }

  frame_decompressor::result decompress(aedat4_packet& packet, std::size_t thread) {
    const std::string_view stored = packet.stored;
    if (!codec_) {
      const std::size_t whole =
          stored.size() < 4 ? 4 : 4 + std::size_t{load_little<std::uint32_t>(stored.data())};
      return {stored, stored.size() >= whole, ""};
    }
    // Events compress about 5 to 1, and LZ4 cannot exceed 256 to 1, so a larger result means
    // damage.
    const std::size_t limit_bytes =
        std::clamp(256 * stored.size(), std::size_t{1} << 20, aedat4_packet::max_bytes);
    return decompressor_.of(thread, *codec_).decompress(stored, limit_bytes, packet.output);
  }

  void unpack(aedat4_packet& packet, std::size_t thread) {
    const auto [buffer, is_whole, damage] = decompress(packet, thread);
    if (!damage.empty()) fail_in(packet, damage);
    // A whole frame in a cut packet means that the packet's size is wrong, not that the file ends.
    if (is_whole == packet.is_cut) fail_in(packet, "its size does not fit its content");
    if (packet.role == role::events) {
      const std::optional<std::string_view> records = aedat4_events_in(buffer, packet.is_cut);
      if (!records && is_whole) fail_in(packet, "it is not a valid buffer of events");
      packet.records = records.value_or("");
    } else if (is_whole) {
      std::optional<std::vector<events::trigger>> triggers = aedat4_triggers_in(buffer);
      if (!triggers || !std::ranges::all_of(*triggers, is_sane_time, &events::trigger::t)) {
        fail_in(packet, "it is not a valid buffer of triggers");
      }
      packet.triggers = std::move(*triggers);
    }
  }

  [[noreturn]] void fail_in(const aedat4_packet& packet, std::string_view why) const {
    fail_as_damaged(file_, packet.offset, "in the packet there, ", why);
  }

  std::size_t end() {
    if (cut_offset_) {
      warn(concat("the file was cut short in the packet at byte ", *cut_offset_));
    } else if (table_offset_ != no_table && !is_table_whole()) {
      warn(concat("the table of packets at byte ", table_offset_,
                  " is cut short or damaged; read the packets before it"));
    }
    file_.skip(UINT64_MAX);
    finish();
    return 0;
  }

  /// The table of packets is not used, because writers fill it in differently. A whole one only
  /// shows that the file is complete.
  bool is_table_whole() {
    aedat4_packet table;
    table.stored = file_.peek(aedat4_packet::max_bytes);
    if (is_aedat4_table(table.stored)) return true;  // jAER does not compress it.
    const auto [buffer, is_whole, damage] = decompress(table, 0);
    return is_whole && damage.empty() && is_aedat4_table(buffer);
  }

  std::optional<codec> codec_;
  std::map<std::int32_t, role> roles_;
  std::optional<std::uint16_t> bottom_row_;
  std::uint64_t table_offset_ = no_table;

  std::vector<aedat4_packet> batch_{max_batch_size};
  std::size_t batch_size_ = 0;
  std::size_t batch_bytes_ = 0;  ///< The next batch ends with the packet that takes it past this.
  std::size_t next_ = 0;
  bool is_inside_packet_ = false;
  bool has_ended_ = false;  ///< No packets follow the batch.
  std::optional<std::uint64_t> cut_offset_;
  batch_decompressor decompressor_;
};

}  // namespace

std::unique_ptr<event_source> open_aedat4(input_file& file, const io::open_options& options) {
  return std::make_unique<aedat4_source>(file, options);
}

}  // namespace densefold::detail

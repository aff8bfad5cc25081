#include "io/read/aedat/aedat4_encoding.hpp"

#include <flatbuffers/flatbuffers.h>
#include <pugixml.hpp>

#include <algorithm>
#include <span>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"
#include "io/read/block_source.hpp"
#include "io/read/diagnostics.hpp"

namespace densefold::detail {
namespace {

struct described_stream {
  explicit described_stream(pugi::xml_node node) {
    const auto value = [](pugi::xml_node owner, const char* key) {
      return owner.find_child_by_attribute("attr", "key", key).text();
    };
    const pugi::xml_node info = node.find_child_by_attribute("node", "name", "info");
    id = node.attribute("name").as_int(-1);
    type = value(node, "typeIdentifier").get();
    camera = value(info, "source").get();
    module = value(node, "originalModuleName").get();
    origin = concat(module, " ", value(node, "originalOutputName").get(), " ", camera);
    sensor = sensor_if_valid(value(info, "sizeX").as_int(), value(info, "sizeY").as_int());
  }

  /// The format does not say which camera is the left one, so "left" and "right" match by name.
  bool is_chosen_by(std::string_view choice) const {
    if (choice == "left" || choice == "right") return contains(lower_case(origin), choice);
    return choice == std::to_string(id) || choice == camera;
  }

  std::int32_t id;
  std::string type;
  std::string camera;
  std::string module;  ///< The program or module that wrote the stream.
  std::string origin;  ///< All of its names, joined.
  std::optional<events::sensor_size> sensor;
};

std::string ids_and_cameras(const std::vector<described_stream>& streams) {
  const auto label = [](const described_stream& each) {
    return concat(each.id, " (", excerpt(each.camera), ")");
  };
  return comma_list(streams, label, max_listed);
}

const described_stream& chosen_stream(const input_file& file,
                                      const std::vector<described_stream>& streams,
                                      std::string_view choice) {
  if (streams.empty()) fail<data_error>(file.name(), " has no stream of events");
  if (choice.empty()) return *std::ranges::min_element(streams, {}, &described_stream::id);
  const auto fits = [&](const described_stream& each) { return each.is_chosen_by(choice); };
  if (std::ranges::count_if(streams, fits) != 1) {
    fail<argument_error>(the_option("stream"), " is ", excerpt(choice),
                         "; expected the id or the camera of one of the streams of events in ",
                         file.name(), ": ", ids_and_cameras(streams));
  }
  return *std::ranges::find_if(streams, fits);
}

}  // namespace

aedat4_streams::aedat4_streams(const input_file& file, std::string_view description,
                               std::uint64_t offset, std::string_view choice,
                               std::vector<message>& warnings) {
  pugi::xml_document xml;
  const pugi::xml_parse_result parsed = xml.load_buffer(description.data(), description.size(),
                                                        pugi::parse_default, pugi::encoding_utf8);
  if (!parsed) {
    fail_as_damaged(file, offset + parsed.offset,
                    "the description is not XML: ", lower_case(parsed.description()));
  }
  std::vector<described_stream> event_streams, trigger_streams;
  const pugi::xml_node outputs = xml.child("dv").find_child_by_attribute("node", "name", "outInfo");
  for (const pugi::xml_node node : outputs.children("node")) {
    const described_stream stream(node);
    if (!roles.emplace(stream.id, role::skipped).second) {
      fail_as_damaged(file, offset + node.offset_debug(), "two streams have the id ", stream.id);
    }
    if (stream.type == "EVTS") event_streams.push_back(stream);
    if (stream.type == "TRIG") trigger_streams.push_back(stream);
  }

  const described_stream& chosen = chosen_stream(file, event_streams, choice);
  roles[chosen.id] = role::events;
  for (const described_stream& each : trigger_streams) {
    if (event_streams.size() == 1 || each.camera == chosen.camera) roles[each.id] = role::triggers;
  }
  sensor = chosen.sensor;
  if (chosen.module == "jAER" && sensor) bottom_row = sensor->height - 1;
  if (choice.empty() && event_streams.size() > 1) {
    warnings.push_back(compose("read only the first of the streams of events ",
                               ids_and_cameras(event_streams), "; ", the_option("stream"),
                               " chooses"));
  }
}

namespace {

/// Reads fields by their numbers, checking each with FlatBuffers' verifier first. After any
/// failure, every field reads as absent.
class verified_buffer {
 public:
  using table = const flatbuffers::Table*;

  verified_buffer(std::string_view bytes, const char* identifier, bool is_cut = false)
      : bytes_(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()),
        verifier_(bytes_.data(), bytes_.size(), 1, UINT32_MAX),
        is_cut_(is_cut) {
    if (!require(bytes.size() >= 3 * word_bytes)) return;
    require(is_cut || load_little<std::uint32_t>(bytes.data()) == bytes.size() - word_bytes);
    require(flatbuffers::BufferHasIdentifier(bytes.data(), identifier, true));
    root_ = table_at(follow(word_bytes));
  }

  table root() const { return root_; }

  template <class T>
  T scalar(table owner, int field, T fallback = {}) {
    const std::size_t at = offset_of(owner, field);
    if (at == 0 || !require(verifier_.Verify(at, sizeof(T)))) return fallback;
    return load_little<T>(text_at(at));
  }

  /// The bytes of a string's, or a vector's, items.
  std::string_view items(table owner, int field, std::size_t item_bytes) {
    const std::size_t at = follow(offset_of(owner, field));
    if (at == 0 || !require(verifier_.Verify<std::uint32_t>(at))) return {};
    if (!is_cut_ && !require(verifier_.VerifyVectorOrString(&bytes_[at], item_bytes))) return {};
    const std::size_t count = load_little<std::uint32_t>(text_at(at));
    const std::size_t room = (bytes_.size() - at - word_bytes) / item_bytes;
    return {text_at(at + word_bytes), std::min(count, room) * item_bytes};
  }

  /// Calls `use` with each of a vector of tables.
  template <class Use>
  void for_each_table(table owner, int field, const Use& use) {
    const std::string_view offsets = items(owner, field, word_bytes);
    for (std::size_t i = 0; i < offsets.size() && is_valid_; i += word_bytes) {
      use(table_at(follow(&offsets[i] - text_at(0))));
    }
  }

  template <class T>
  std::optional<T> if_valid(T result) const {
    return is_valid_ ? std::optional(std::move(result)) : std::nullopt;
  }

 private:
  static constexpr std::size_t word_bytes = sizeof(flatbuffers::uoffset_t);

  // Offsets count from the start of the buffer, and 0 means absent.

  std::size_t offset_of(table owner, int field) const {
    if (!is_valid_) return 0;
    const auto offset = owner->GetOptionalFieldOffset(flatbuffers::FieldIndexToOffset(field));
    return offset == 0 ? 0 : reinterpret_cast<const std::uint8_t*>(owner) - bytes_.data() + offset;
  }

  std::size_t follow(std::size_t at) {
    if (at == 0) return 0;
    const std::size_t offset = verifier_.VerifyOffset(at);
    return require(offset != 0) ? at + offset : 0;
  }

  table table_at(std::size_t at) {
    require(at != 0 && verifier_.VerifyTableStart(&bytes_[at]) && verifier_.EndTable());
    return is_valid_ ? reinterpret_cast<table>(&bytes_[at]) : nullptr;
  }

  const char* text_at(std::size_t at) const {
    return reinterpret_cast<const char*>(bytes_.data()) + at;
  }

  bool require(bool holds) { return is_valid_ = is_valid_ && holds; }

  std::span<const std::uint8_t> bytes_;
  flatbuffers::Verifier verifier_;
  table root_ = nullptr;
  bool is_cut_;
  bool is_valid_ = true;
};

}  // namespace

std::optional<aedat4_header> aedat4_header_in(std::string_view buffer) {
  verified_buffer header(buffer, "IOHE");
  return header.if_valid(
      aedat4_header{.compression = header.scalar<std::int32_t>(header.root(), 0),
                    .table_offset = header.scalar<std::int64_t>(header.root(), 1, -1),
                    .description = header.items(header.root(), 2, 1)});
}

std::optional<std::string_view> aedat4_events_in(std::string_view buffer, bool is_cut) {
  verified_buffer packet(buffer, "EVTS", is_cut);
  return packet.if_valid(packet.items(packet.root(), 0, sizeof(aedat4_event)));
}

std::optional<std::vector<events::trigger>> aedat4_triggers_in(std::string_view buffer) {
  // The other kinds mark frames, and resets of the clock.
  enum kind : std::uint8_t { rising = 1, falling, pulse, generator_rising, generator_falling };
  verified_buffer packet(buffer, "TRIG");
  std::vector<events::trigger> edges;
  packet.for_each_table(packet.root(), 0, [&](verified_buffer::table trigger) {
    const auto type = packet.scalar<std::uint8_t>(trigger, 1);
    if (type < rising || type > generator_falling) return;
    edges.push_back({.t = packet.scalar<std::int64_t>(trigger, 0),
                     .channel = static_cast<std::uint8_t>(type >= generator_rising),
                     .is_rising = type != falling && type != generator_falling});
  });
  return packet.if_valid(std::move(edges));
}

bool is_aedat4_table(std::string_view buffer) {
  return verified_buffer(buffer, "FTAB").root() != nullptr;
}

}  // namespace densefold::detail

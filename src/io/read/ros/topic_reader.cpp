#include "io/read/ros/topic_reader.hpp"

#include <algorithm>
#include <set>

#include "base/cancellation.hpp"
#include "base/text.hpp"
#include "io/read/formats.hpp"

namespace densefold::detail {
namespace {

std::unique_ptr<bag_file> open_bag_file(input_file& file, unsigned threads) {
  const std::string_view start = file.peek(16);
  if (start.starts_with(ros1_bag_signature)) return open_ros1_bag(file, threads);
  if (start.starts_with(mcap_signature)) return open_mcap(file, threads);
  if (start.starts_with(sqlite_signature)) return open_db3(file);
  fail<data_error>(file.name(), start.empty() ? " is empty" : " is neither MCAP nor SQLite");
}

std::string_view namespace_of(std::string_view topic) { return topic.substr(0, topic.rfind('/')); }

bool is_named_by(std::string_view topic, std::string_view stream) {
  if (stream == "left" || stream == "right") return contains(lower_case(topic), stream);
  const auto relative = [](std::string_view name) { return name.substr(name.starts_with('/')); };
  return stream.empty() || relative(topic) == relative(stream);
}

}  // namespace

topic_reader::topic_reader(input_file& bag, const io::open_options& options)
    : bag_(bag), threads_(options.threads) {
  choose_topic(options.stream);
  if (const std::vector<std::string>& missing = bag.missing_parts(); !missing.empty()) {
    warnings_.emplace_back(concat("the bag lacks ", comma_list(missing, excerpt, max_listed),
                                  ", which its metadata lists"));
  }
  select_chosen();
  seek({});
}

bool topic_reader::is_one_piece() const {
  return std::ranges::any_of(
      bag_.parts(), [](const std::filesystem::path& part) { return part.extension() == ".zstd"; });
}

std::vector<message> topic_reader::warnings() const {
  std::vector<message> all = warnings_;
  for (const auto& [number, own] : warnings_of_parts_) {
    for (const message& each : own) {
      all.push_back(bag_.parts().empty()
                        ? each
                        : compose(excerpt(bag_.parts()[number].filename().native()), ": ", each));
    }
  }
  if (num_gaps_ > 0) {
    all.emplace_back(concat("the recorder missed some of the camera's messages, in ",
                            counted(num_gaps_, "place")));
  }
  return all;
}

void topic_reader::open(std::size_t number) {
  chunk_.messages.clear();
  next_message_ = 0;
  open_part next{.number = number, .input = {}, .file = {}};
  if (!bag_.parts().empty()) {
    next.input = std::make_unique<input_file>(bag_.parts()[number]);
    if (next.input->peek().starts_with(zstd_signature)) {
      next.input = decompressed(std::move(next.input), codec::zstd);
      next.input->copy_to_file();
    }
  }
  next.file = open_bag_file(next.input ? *next.input : bag_, threads_);
  warnings_of_parts_[number] = next.file->warnings();
  std::swap(part_, next);
}

/// Looks in one part after another, until a topic fits.
void topic_reader::choose_topic(std::string_view stream) {
  std::set<std::string> all;
  std::vector<known_topic> cameras, fitting;
  for (std::size_t number = 0; number < num_parts_ && fitting.empty(); ++number) {
    open(number);
    for (const auto& [id, channel] : part_.file->channels()) {
      all.insert(concat(excerpt(channel.topic), " (", excerpt(channel.type), ")"));
    }
    add_topics_of_part(cameras);
    std::ranges::copy_if(cameras, std::back_inserter(fitting),
                         [&](const known_topic& each) { return is_named_by(each.name, stream); });
  }
  if (cameras.empty()) {
    constexpr std::size_t most_topics = 64;
    const std::vector listed(all.begin(), all.end());
    fail<data_error>(
        bag_.name(), " has no events; ",
        all.empty() ? "it has no topics" : "its topics are " + comma_list(listed, {}, most_topics),
        part_.file->warnings().empty() ? "" : "; " + part_.file->warnings()[0].text);
  }
  const std::string names =
      comma_list(cameras, [](const known_topic& each) { return excerpt(each.name); }, max_listed);
  if (fitting.empty() || (fitting.size() > 1 && !stream.empty())) {
    fail<argument_error>(the_option("stream"), " is ", excerpt(stream),
                         "; expected one of the topics of events in ", bag_.name(), ": ", names);
  }
  chosen_ = *std::ranges::min_element(fitting, {}, &known_topic::name);
  if (fitting.size() > 1) {
    warnings_.push_back(compose("read only ", excerpt(chosen_.name), " of the topics of events ",
                                names, "; ", the_option("stream"), " chooses"));
  }
  if (cameras.size() == 1) return;
  std::erase_if(trigger_topics_, [&](const std::string& topic) {
    return namespace_of(topic) != namespace_of(chosen_.name);
  });
}

/// Only its first message tells whether a topic has events or triggers.
void topic_reader::add_topics_of_part(std::vector<known_topic>& topics) try {
  std::set<std::string> names;
  for (const auto& [id, channel] : part_.file->channels()) {
    if (carries_events(channel)) names.insert(channel.topic);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(topics, name, &known_topic::name) > 0) continue;
    part_.file->select(
        [&](const bag_channel& each) { return each.topic == name && carries_events(each); });
    while (part_.file->next(chunk_) && chunk_.messages.empty()) throw_if_cancelled();
    if (chunk_.messages.empty()) {
      // A trigger may first come in a later part.
      if (contains(name, "trigger")) trigger_topics_.push_back(name);
      continue;
    }
    const auto [channel, bytes] = chunk_.messages[0];
    message_.load({channel, without_compression(bytes)});
    if (message_.kind() == event_message::encoding::trigger) {
      trigger_topics_.push_back(name);
    } else {
      topics.push_back({name, message_.kind(), message_.sensor()});
    }
  }
} catch (const malformed_bytes& damage) {
  fail_in_message(damage);
}

void topic_reader::select_chosen() {
  part_.file->select([this](const bag_channel& each) {
    return (each.topic == chosen_.name || std::ranges::count(trigger_topics_, each.topic) > 0) &&
           carries_events(each);
  });
}

bool topic_reader::next_chunk() {
  while (!part_.file->next(chunk_)) {
    next_message_ = 0;
    has_ended_ = part_.number + 1 == num_parts_;
    if (has_ended_) return false;
    open(part_.number + 1);
    select_chosen();
  }
  next_message_ = 0;
  ++num_chunks_;
  return true;
}

/// It moves within a chunk too, since `io::read` tells from it how much memory to reserve.
void topic_reader::show_progress() {
  if (has_ended_) return bag_.show_progress(1, 1);
  const double messages_done = static_cast<double>(next_message_) - message_.share_left();
  const double share =
      chunk_.messages.empty() ? 1 : messages_done / static_cast<double>(chunk_.messages.size());
  const auto within = static_cast<std::uint64_t>(
      share * static_cast<double>(chunk_.end_offset - chunk_.begin_offset));
  const std::uint64_t size = part_input().size_bytes().value_or(0);
  bag_.show_progress(part_.number * size + chunk_.begin_offset + within, num_parts_ * size);
}

bool topic_reader::reach_message() {
  while (message_.is_used_up() && next_message_ < chunk_.messages.size()) {
    const auto [channel, bytes] = chunk_.messages[next_message_++];
    message_.load({channel, without_compression(bytes)});
    if (channel->topic == chosen_.name) {
      const std::uint64_t sequence = message_.sequence();
      num_gaps_ += int{last_sequence_ && sequence > *last_sequence_ + 1};
      last_sequence_ = sequence;
    }
    if (message_.kind() == event_message::encoding::trigger) {
      message_.take_triggers(triggers);
    } else if (channel->topic != chosen_.name) {
      message_.skip_rest();  // Its name only made it seem to have triggers.
    }
  }
  return !message_.is_used_up();
}

/// ROS 2 can compress each message on its own. No CDR begins as Zstandard does.
std::string_view topic_reader::without_compression(std::string_view message) {
  if (part_.file->format() == "rosbag" || !message.starts_with(zstd_signature)) return message;
  if (!decompressor_) decompressor_ = frame_decompressor::of(codec::zstd);
  const auto [bytes, is_whole, damage] =
      decompressor_->decompress(message, bag_file::max_chunk_bytes, decompressed_);
  if (!damage.empty() || !is_whole) throw malformed_bytes(damage.empty() ? "it is cut" : damage);
  return bytes;
}

void topic_reader::fail_in_message(const malformed_bytes& damage) const {
  fail<data_error>(part_input().name(), ": cannot read the message ",
                   format() == "db3" ? "in row " : "in the chunk at byte ", chunk_.place, ": ",
                   damage.what());
}

topic_place topic_reader::place() const { return {part_.number, part_.file->place(), num_chunks_}; }

void topic_reader::seek(const topic_place& place) {
  if (place.part != part_.number) {
    open(place.part);
    select_chosen();
  }
  part_.file->seek(place.in_part);
  num_chunks_ = place.num_chunks;
  chunk_.messages.clear();
  next_message_ = 0;
  message_.skip_rest();
  last_sequence_.reset();
  has_ended_ = false;
}

std::vector<logged_place> topic_reader::index() {
  std::vector<logged_place> all;
  for (std::size_t number = 0; number < num_parts_; ++number) {
    seek({.part = number});
    const std::vector<bag_index_entry> entries = part_.file->index();
    if (entries.empty()) {
      all.clear();
      break;
    }
    for (const auto& [place, logged_us] : entries) {
      all.push_back({{number, place, all.size()}, logged_us});
    }
  }
  seek({});
  return all;
}

}  // namespace densefold::detail

#include "io/read/ros/record_file.hpp"

#include <libdeflate.h>

#include <algorithm>

#include "base/cancellation.hpp"

namespace densefold::detail {

void record_file::select(const std::function<bool(const bag_channel&)>& is_wanted) {
  batch_size_ = 0;  // The batch has passed over what was not selected.
  bag_file::select(is_wanted);
}

std::int64_t record_file::place() const {
  return static_cast<std::int64_t>(next_ < batch_size_ ? batch_[next_].offset : offset_);
}

void record_file::seek(std::int64_t place) {
  num_given_ = 0;
  const std::span loaded = std::span(batch_).first(batch_size_);
  next_ = std::ranges::find(loaded, place, &loaded_record::offset) - loaded.begin();
  if (next_ < batch_size_) return;
  offset_ = std::max<std::uint64_t>(place, data_begin_);
  next_ = batch_size_ = 0;
}

std::vector<bag_index_entry> record_file::index() {
  std::vector<bag_index_entry> entries;
  for (const indexed_chunk& chunk : indexed_) {
    if (has_selected(chunk)) entries.push_back(chunk.entry);
  }
  return entries;
}

bool record_file::next(bag_chunk& chunk) {
  chunk.messages.clear();
  if (next_ == batch_size_ && !load_batch()) return false;
  const loaded_record& loaded = batch_[next_];
  if (loaded.failure) std::rethrow_exception(loaded.failure);
  ++next_;
  ++num_given_;
  chunk.place = static_cast<std::int64_t>(loaded.offset);
  chunk.begin_offset = loaded.offset;
  chunk.end_offset = loaded.end_offset;
  const auto take = [&](const record& each, std::string_view head, std::string_view body) {
    if (each.kind == record::role::definition && is_finding_channels_) define(head, body);
    if (each.kind != record::role::message) return;
    const auto channel = channels_.find(each.channel);
    if (channel == channels_.end()) throw malformed_bytes("a message is of an unknown channel");
    if (channel->second.is_selected) chunk.messages.push_back({&channel->second, body});
  };
  try {
    if (!each_record(loaded.records, take) && !loaded.is_cut) {
      throw malformed_bytes("a record runs past the end");
    }
  } catch (const malformed_bytes& damage) {
    fail_as_damaged(file_, loaded.offset, "in the chunk there, ", damage.what());
  }
  return true;
}

bool record_file::each_record(
    std::string_view records,
    const std::function<void(const record&, std::string_view, std::string_view)>& use) const {
  while (!records.empty()) {
    const std::optional<record> next = parse_head(records);
    if (!next || next->body_bytes > records.size() - next->head_bytes) return false;
    use(*next, records.substr(0, next->head_bytes),
        records.substr(next->head_bytes, next->body_bytes));
    records.remove_prefix(next->head_bytes + next->body_bytes);
  }
  return true;
}

std::string record_file::bytes_at(std::uint64_t offset, std::uint64_t size) const {
  if (offset >= size_bytes_) return {};
  size = std::min(size, size_bytes_ - offset);
  if (size > max_chunk_bytes) throw malformed_bytes("it has more than the limit of 1 GiB");
  std::string bytes(size, '\0');
  bytes.resize(file_.read_at(offset, bytes));
  return bytes;
}

bool record_file::sort_and_check_index() {
  std::ranges::sort(indexed_, {}, &indexed_chunk::place);
  std::uint64_t earliest = data_begin_;
  for (const auto& [entry, channels] : indexed_) {
    const auto offset = static_cast<std::uint64_t>(entry.place);
    const auto is_known = [this](std::int64_t id) { return channels_.contains(id); };
    if (offset < earliest || offset >= data_end_ || !std::ranges::all_of(channels, is_known)) {
      return false;
    }
    earliest = offset + 1;
  }
  return true;
}

void record_file::do_without_index() {
  channels_.clear();
  indexed_.clear();
  is_finding_channels_ = true;
  seek(first_place);
  for (bag_chunk chunk; next(chunk);) throw_if_cancelled();
  is_finding_channels_ = false;
}

bool record_file::has_selected(const indexed_chunk& chunk) const {
  return chunk.channels.empty() || std::ranges::any_of(chunk.channels, [this](std::int64_t id) {
           return channels_.at(id).is_selected;
         });
}

bool record_file::is_needed(const record& next, std::uint64_t offset) const {
  if (next.kind == record::role::definition) return is_finding_channels_;
  if (next.kind == record::role::message) {
    const auto channel = channels_.find(next.channel);
    return channel == channels_.end() || channel->second.is_selected;
  }
  if (next.kind != record::role::chunk) return false;
  const auto place = static_cast<std::int64_t>(offset);
  const auto known = std::ranges::lower_bound(indexed_, place, {}, &indexed_chunk::place);
  return known == indexed_.end() || known->place() != place || has_selected(*known);
}

/// Compressed chunks are unpacked on several threads. Batches start small, so that a slice reads
/// little that it does not need.
bool record_file::load_batch() {
  const bool was_compressed = batch_size_ > 0 && batch_[0].head.compression;
  if (was_compressed && num_given_ > 1) decompressor_.enable_threads();
  const std::size_t most =
      was_compressed ? std::clamp<std::size_t>(num_given_, 1, decompressor_.num_threads()) : 1;
  next_ = batch_size_ = 0;
  // Growing may move the strings that views point into, so it comes before any is loaded.
  if (batch_.size() < most) batch_.resize(most);

  const auto guarded = [this](loaded_record& loaded, const auto& work) {
    try {
      work();
    } catch (const malformed_bytes& damage) {
      loaded.failure = std::make_exception_ptr(data_error(
          compose(file_.name(), " is damaged at byte ", loaded.offset, ": ", damage.what())));
    }
  };
  for (bool has_more = true; has_more && batch_size_ < most;) {
    loaded_record& loaded = batch_[batch_size_];
    loaded.failure = nullptr;
    has_more = false;
    guarded(loaded, [&] { has_more = load(loaded); });
    if (has_more || loaded.failure) ++batch_size_;
  }
  decompressor_.run(batch_size_, [&](std::size_t i, std::size_t thread) {
    if (!batch_[i].failure) guarded(batch_[i], [&] { unpack(batch_[i], thread); });
  });
  return batch_size_ > 0;
}

/// Reads the next record that is needed. Returns false if there is none.
bool record_file::load(loaded_record& next) {
  while (offset_ < data_end_) {
    next.offset = offset_;
    constexpr std::size_t usual_head_bytes = 256;
    std::string start = bytes_at(offset_, usual_head_bytes);
    // A file system may fill with zeros what it had no time to write.
    if (is_unfinished_ && start.find_first_not_of('\0') == start.npos) break;
    std::optional<record> head = parse_head(start);
    if (!head) head = parse_head(start = bytes_at(offset_, max_head_bytes));
    if (head && head->kind == record::role::end_of_data) break;

    const std::uint64_t room = data_end_ - offset_;
    const bool has_head = head && head->head_bytes <= room;
    // ROS 1 gives a chunk its size only once it is complete.
    const bool is_open = has_head && is_unfinished_ && head->compression && head->body_bytes == 0;
    next.is_cut = !has_head || is_open || head->body_bytes > room - head->head_bytes;
    if (next.is_cut && !is_unfinished_) throw malformed_bytes("a record runs past the data");
    if (!head || !has_head) break;
    offset_ = next.is_cut ? data_end_ : offset_ + head->head_bytes + head->body_bytes;
    if (!is_needed(*head, next.offset)) continue;

    // What is not a chunk is read as one that holds just this record.
    next.head = *head;
    next.end_offset = offset_;
    const std::uint64_t begin =
        next.offset + (head->kind == record::role::chunk ? head->head_bytes : 0);
    const std::uint64_t size = offset_ - begin;
    if (std::max(size, head->plain_bytes) > max_chunk_bytes) {
      throw malformed_bytes("a chunk claims more than the limit of 1 GiB");
    }
    if (next.stored.size() < size) next.stored.resize(size);
    next.records = {next.stored.data(), size};
    if (file_.read_at(begin, std::span(next.stored).first(size)) < size) {
      fail<io_error>(file_.name(), ": ", file_shrank);
    }
    return true;
  }
  offset_ = data_end_;
  return false;
}

void record_file::unpack(loaded_record& chunk, std::size_t thread) {
  const record& head = chunk.head;
  if (head.kind != record::role::chunk) return;
  if (head.compression) {
    frame_decompressor& decompressor = decompressor_.of(thread, *head.compression);
    const auto [bytes, is_whole, damage] = decompressor.decompress(
        chunk.records, chunk.is_cut ? max_chunk_bytes : head.plain_bytes, chunk.output);
    if (!damage.empty()) throw malformed_bytes("in the chunk there, " + damage);
    if (!is_whole && !chunk.is_cut) throw malformed_bytes("the chunk there ends too soon");
    chunk.records = bytes;
  }
  if (chunk.is_cut) return;
  if (chunk.records.size() != head.plain_bytes) {
    throw malformed_bytes("the chunk there does not have the size that it claims");
  }
  if (head.crc != 0 && head.crc != libdeflate_crc32(0, chunk.records.data(), head.plain_bytes)) {
    throw malformed_bytes("the chunk there does not match its checksum");
  }
}

}  // namespace densefold::detail

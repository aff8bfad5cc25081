// A recording of any format inside a gzip, Zstandard or ZIP file.

#include "io/read/compressed/wrapped_source.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "io/read/compressed/decompressor.hpp"
#include "io/read/diagnostics.hpp"
#include "io/read/formats.hpp"

namespace densefold::detail {
namespace {

/// What is known of the inner file from outside.
struct wrapping {
  std::string_view format{};
  std::optional<events::sensor_size> sensor{};
  /// Its size, if reading it does not move the outer file's position.
  std::optional<std::uint64_t> size_bytes{};
};

class wrapped_source final : public event_source {
 public:
  wrapped_source(input_file& outer, std::unique_ptr<input_file> inner,
                 const io::open_options& options, wrapping known = {})
      : outer_(outer), inner_(std::move(inner)), known_(known) {
    // An archive can be made to hold itself.
    if (format_of(*inner_).is_wrapper) refuse(*inner_, "compressed a second time");
    io::open_options as_stored = options;
    as_stored.one_based = false;  // That is applied to this source.
    source_ = open_by_content(*inner_, as_stored);
    inner_->forget_start();
  }

  std::string_view format() const override {
    return known_.format.empty() ? source_->format() : known_.format;
  }
  std::optional<events::sensor_size> sensor() const override {
    return known_.sensor ? known_.sensor : source_->sensor();
  }
  events::raw_tally tally() const override { return source_->tally(); }
  std::optional<events::raw_format> raw_format() const override { return source_->raw_format(); }
  bool is_one_piece() const override { return true; }

  events::view next_events(std::vector<events::trigger>* triggers, std::size_t wanted) override {
    const events::view block = source_->next_events(triggers, wanted);
    show_progress();
    return block;
  }

  events::raw_view next_raw(std::uint64_t max_bytes) override {
    const events::raw_view words = source_->next_raw(max_bytes);
    show_progress();
    return words;
  }

  std::vector<message> warnings(const events::raw_tally& decoded) const override {
    std::vector<message> all = source_->warnings(decoded);
    if (inner_->is_cut()) all.emplace_back("the compressed file was cut short");
    return all;
  }

 private:
  void show_progress() {
    if (known_.size_bytes) outer_.show_progress(inner_->position_bytes(), *known_.size_bytes);
  }

  input_file& outer_;
  std::unique_ptr<input_file> inner_;
  wrapping known_;
  std::unique_ptr<event_source> source_;
};

/// Folders, and the hidden files that archivers add, are no candidates.
bool is_ordinary_file(const zip_member& member) {
  const std::string name = std::filesystem::path(member.name).filename();
  return !name.empty() && !name.starts_with('.') && !member.name.starts_with("__MACOSX/");
}

const zip_member& member_with_events(const input_file& archive, std::span<const zip_member> members,
                                     std::string_view stream) {
  const auto file_name = [](const zip_member& each) {
    return std::filesystem::path(each.name).filename().native();
  };
  const auto is_chosen = [&](const zip_member& each) {
    if (!stream.empty()) return each.name == stream || file_name(each) == stream;
    return contains(lower_case(file_name(each)), "event");
  };
  if (std::ranges::count_if(members, is_chosen) == 1) {
    return *std::ranges::find_if(members, is_chosen);
  }
  const std::string all =
      comma_list(members, [](const zip_member& each) { return excerpt(each.name); }, max_listed);
  if (!stream.empty()) {
    fail<argument_error>(the_option("stream"), " is ", excerpt(stream), "; the members of ",
                         archive.name(), " are ", all);
  }
  fail<data_error>(archive.name(), " has the members ", all, "; name the one with the events with ",
                   the_option("stream"));
}

}  // namespace

std::unique_ptr<event_source> open_compressed(input_file& file, const io::open_options& options) {
  const codec kind = file.peek().starts_with(gzip_signature) ? codec::gzip : codec::zstd;
  std::unique_ptr<input_file> inner = decompressed(file, kind);
  // Opening such a format reads all of it, and a pipe would keep that in memory for a second pass.
  if (!file.size_bytes() && format_of(*inner).is_read_by_offset) {
    file.copy_to_file();
    inner = decompressed(file, kind);
  }
  return std::make_unique<wrapped_source>(file, std::move(inner), options);
}

std::unique_ptr<event_source> open_in_zip(input_file& archive, const zip_member& member,
                                          const io::open_options& options, std::string_view format,
                                          std::optional<events::sensor_size> sensor) {
  return std::make_unique<wrapped_source>(archive, open_zip_member(archive, member), options,
                                          wrapping{format, sensor, member.size_bytes});
}

std::unique_ptr<event_source> open_zip(input_file& file, const io::open_options& options) {
  std::vector<zip_member> members = list_zip_members(file);
  std::erase_if(members, std::not_fn(is_ordinary_file));
  const auto is_array = [](const zip_member& each) { return each.name.ends_with(".npy"); };
  if (std::ranges::any_of(members, is_array) &&
      std::ranges::count(members, options.stream, &zip_member::name) == 0) {
    std::erase_if(members, std::not_fn(is_array));
    return open_npz(file, std::move(members), options);
  }
  if (members.empty()) fail<data_error>(file.name(), " is a ZIP archive with no files in it");
  const auto is_of_workbook = [](const zip_member& each) {
    return each.name == "[Content_Types].xml" || each.name.starts_with("xl/") ||
           each.name == "content.xml";
  };
  if (std::ranges::any_of(members, is_of_workbook)) refuse(file, "a workbook or a document");

  // With one member, the option is for what that holds.
  if (members.size() == 1 && members[0].name != options.stream) {
    return open_in_zip(file, members[0], options);
  }
  io::open_options inner = options;
  inner.stream.clear();
  return open_in_zip(file, member_with_events(file, members, options.stream), inner);
}

}  // namespace densefold::detail

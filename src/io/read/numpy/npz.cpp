// NumPy's .npz: a ZIP archive of .npy files. One holds all the events, or each holds a column. The
// archive is read through libzip, and must not be a pipe.

#include <libdeflate.h>
#include <zip.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "base/wording.hpp"
#include "io/read/diagnostics.hpp"
#include "io/read/formats.hpp"
#include "io/read/input_file.hpp"
#include "io/read/numpy/npy_array.hpp"
#include "io/read/tables/table_source.hpp"
#include "io/threads.hpp"

// ZIP archives, through libzip. The archive must not be a pipe.
namespace densefold::detail {
namespace {

struct zip_member {
  std::string name;
  std::uint64_t index = 0;
  std::uint64_t size_bytes = 0;  ///< Decompressed, as the archive's directory claims.
};

/// libzip's handle on an archive, with a position of its own.
class zip_cursor {
 public:
  explicit zip_cursor(const input_file& file) : file_(file) {
    zip_error_init(&error_);
    zip_source_t* source = zip_source_function_create(serve, this, &error_);
    if (source != nullptr) archive_.reset(zip_open_from_source(source, ZIP_RDONLY, &error_));
    if (archive_) return;
    zip_source_free(source);
    if (zip_error_code_zip(&error_) == ZIP_ER_NOZIP && !failure_) {
      fail<data_error>(file.name(), " was cut short or is damaged: the directory of a ZIP archive ",
                       "should end at byte ", size_bytes_, ", and nothing is read without it");
    }
    fail_with(&error_, "the directory");
  }
  zip_cursor(const zip_cursor&) = delete;
  zip_cursor& operator=(const zip_cursor&) = delete;
  ~zip_cursor() = default;

  std::vector<zip_member> members() const {
    std::vector<zip_member> all(zip_get_num_entries(archive_.get(), 0));
    for (std::uint64_t i = 0; i < all.size(); ++i) {
      const zip_stat_t entry = describe(i);
      all[i] = {entry.name, i, entry.size};
    }
    return all;
  }

  void open(const zip_member& member) {
    part_ = "the member " + excerpt(member.name);
    const zip_stat_t entry = describe(member.index);
    // Other methods can expand a few bytes to a gigabyte.
    if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE) {
      refuse(file_, concat("a ZIP archive with compression of the kind ", entry.comp_method));
    }
    if (entry.encryption_method != ZIP_EM_NONE) refuse(file_, "an encrypted ZIP archive");
    member_.reset(zip_fopen_index(archive_.get(), member.index, 0));
    if (!member_) fail_with(zip_get_error(archive_.get()), part_);
    if (entry.comp_method != ZIP_CM_STORE || entry.comp_size == 0) return;
    // libzip does not tell where the bytes are, except by reading one.
    char first = 0;
    if (read({&first, 1}) == 0) return;
    --position_;
    stored_ = {.bytes_left = entry.comp_size, .expected_crc = entry.crc};
  }

  std::size_t read(std::span<char> room) {
    if (stored_) return read_stored(*stored_, room);
    const zip_int64_t size = zip_fread(member_.get(), room.data(), room.size());
    if (size < 0) fail_with(zip_file_get_error(member_.get()), part_);
    return size;
  }

 private:
  struct closer {
    void operator()(zip_t* archive) const { zip_discard(archive); }
    void operator()(zip_file_t* member) const { zip_fclose(member); }
  };

  struct stored_member {
    std::uint64_t bytes_left = 0;
    std::uint32_t expected_crc = 0;
    std::uint32_t crc = 0;
  };

  /// Reads an uncompressed member directly. Through libzip, most of the time would go to its CRC.
  std::size_t read_stored(stored_member& member, std::span<char> room) {
    auto& [bytes_left, expected_crc, crc] = member;
    const std::size_t size =
        file_.read_at(position_, room.first(std::min(room.size(), bytes_left)));
    crc = libdeflate_crc32(crc, room.data(), size);
    position_ += size;
    bytes_left -= size;
    if (size > 0 || (bytes_left == 0 && crc == expected_crc)) return size;
    zip_error_set(&error_, ZIP_ER_CRC, 0);
    fail_with(&error_, part_);
  }

  zip_stat_t describe(std::uint64_t index) const {
    zip_stat_t entry;
    if (zip_stat_index(archive_.get(), index, 0, &entry) == 0) return entry;
    fail_with(zip_get_error(archive_.get()), "the directory");
  }

  /// A checksum does not tell where the damage is, but it lies in what was read.
  [[noreturn]] void fail_with(zip_error_t* error, std::string_view part) const {
    if (failure_) std::rethrow_exception(failure_);
    zip_error_t copy;
    zip_error_init(&copy);
    zip_error_set(&copy, zip_error_code_zip(error), zip_error_code_system(error));
    const std::string why = zip_error_strerror(&copy);
    zip_error_fini(&copy);
    fail<data_error>(file_.name(), " is damaged before byte ", position_, ", in ", part, ": ", why);
  }

  /// Exceptions must not pass through libzip.
  static zip_int64_t serve(void* erased, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    auto& self = *static_cast<zip_cursor*>(erased);
    try {
      return self.answer(command, data, size);
    } catch (...) {
      self.failure_ = std::current_exception();
      zip_error_set(&self.error_, ZIP_ER_READ, 0);
      return -1;
    }
  }

  zip_int64_t answer(zip_source_cmd_t command, void* data, zip_uint64_t size) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(position_);
      case ZIP_SOURCE_ERROR: return zip_error_to_data(&error_, data, size);
      case ZIP_SOURCE_READ: {
        const std::size_t done = file_.read_at(position_, {static_cast<char*>(data), size});
        position_ += done;
        return static_cast<zip_int64_t>(done);
      }
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t target =
            zip_source_seek_compute_offset(position_, size_bytes_, data, size, &error_);
        if (target < 0) return -1;
        position_ = target;
        return 0;
      }
      case ZIP_SOURCE_STAT: {
        auto* status = static_cast<zip_stat_t*>(data);
        status->valid = ZIP_STAT_SIZE;
        status->size = size_bytes_;
        return sizeof(zip_stat_t);
      }
      default: return 0;
    }
  }

  const input_file& file_;
  std::uint64_t size_bytes_ = file_.size_bytes().value_or(0);
  std::uint64_t position_ = 0;
  std::string part_;
  zip_error_t error_{};
  std::exception_ptr failure_;
  std::optional<stored_member> stored_;
  std::unique_ptr<zip_t, closer> archive_;
  std::unique_ptr<zip_file_t, closer> member_;
};

/// Throws `data_error` if the directory is missing or damaged.
std::vector<zip_member> list_zip_members(const input_file& archive) {
  return zip_cursor(archive).members();
}

/// A member's bytes, as from a pipe. The checksum is compared at their end. Threads may read
/// different members at once. `archive` must outlive it.
std::unique_ptr<input_file> open_zip_member(const input_file& archive, const zip_member& member) {
  const auto cursor = std::make_shared<zip_cursor>(archive);
  cursor->open(member);
  return std::make_unique<input_file>(
      concat(archive.name(), ", member ", excerpt(member.name)),
      [cursor](std::span<char> room) { return cursor->read(room); });
}

/// The arrays of an archive, by the names that NumPy gives them.
struct npz_contents {
  explicit npz_contents(const input_file& file) : members(list_zip_members(file)) {
    constexpr std::string_view suffix = ".npy";
    std::erase_if(members, [&](const zip_member& each) { return !each.name.ends_with(suffix); });
    if (members.empty()) refuse(file, "a ZIP archive with no .npy in it, such as a workbook");
    for (const zip_member& each : members) {
      names.emplace_back(each.name.data(), each.name.size() - suffix.size());
    }
  }

  const zip_member* find(std::string_view name) const {
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? nullptr : &members[found - names.begin()];
  }

  std::string listing() const { return excerpt(comma_list(names)); }

  std::vector<zip_member> members;
  std::vector<std::string_view> names;
};

/// A member with one number for each event.
class npz_column {
 public:
  npz_column(const input_file& archive, const zip_member& member)
      : file_(open_zip_member(archive, member)), array_(*file_) {
    file_->forget_start();
  }

  /// The number of values, or nothing if the member is not a column. N x 1 and 1 x N count as
  /// columns.
  std::optional<std::uint64_t> size() const {
    const std::vector<std::uint64_t>& shape = array_.shape;
    const auto is_long = [](std::uint64_t side) { return side != 1; };
    if (array_.is_structured || !field().type || std::ranges::count_if(shape, is_long) > 1)
      return {};
    const auto side = std::ranges::find_if(shape, is_long);
    return side == shape.end() ? 1 : *side;
  }

  const npy_field& field() const { return array_.fields[0]; }
  const std::string& name() const { return file_->name(); }

  /// The next `count` values. They are valid until the next call.
  stored_values peek(std::size_t count) {
    const stored_values values{fetch(count), array_.item_bytes, count,
                               field().type.value_or(dtype::uint8)};
    return field().is_big_endian ? from_big_endian(values, scratch_) : values;
  }

  /// Decompresses the next `count` values, if they are not buffered yet.
  const char* fetch(std::size_t count) {
    const std::string_view ahead = file_->peek(count * array_.item_bytes);
    if (ahead.size() >= count * array_.item_bytes) return ahead.data();
    fail_as_damaged(*file_, file_->position_bytes() + ahead.size(),
                    "it ends before the values that its header claims");
  }

  void consume(std::size_t count) { file_->consume(count * array_.item_bytes); }
  /// Reads to the end, where the checksum is compared. Returns how many bytes were left.
  std::uint64_t finish() { return file_->skip(UINT64_MAX); }

 private:
  std::unique_ptr<input_file> file_;
  npy_array array_;
  std::vector<char> scratch_;
};

/// From members `width` and `height`, each a single number.
std::optional<events::sensor_size> npz_sensor(const input_file& file,
                                              const npz_contents& contents) {
  const auto side = [&](std::string_view name) -> int {
    const zip_member* member = contents.find(name);
    if (member == nullptr) return 0;
    npz_column column(file, *member);
    if (column.size() != 1) return 0;
    const column_sample value = sample_of(column.peek(1));
    column.finish();
    return !value.empty() && value[0] >= 1 && value[0] <= UINT16_MAX ? static_cast<int>(value[0])
                                                                     : 0;
  };
  const events::sensor_size sensor{side("width"), side("height")};
  if (sensor.width == 0 || sensor.height == 0) return std::nullopt;
  return sensor;
}

/// The members are read by offset, so the archive's position only shows the progress.
void show_progress(input_file& archive, std::uint64_t done, std::uint64_t all) {
  const double share = done < all ? static_cast<double>(done) / static_cast<double>(all) : 1;
  archive.seek(
      static_cast<std::uint64_t>(share * static_cast<double>(archive.size_bytes().value_or(0))));
}

class npz_columns_source final : public table_source {
 public:
  npz_columns_source(input_file& file, const npz_contents& contents,
                     const io::open_options& options)
      : table_source(file, "npz"), threads_(options.threads) {
    const column_indices indices =
        options.columns.empty() ? indices_by_name(file, contents.names)
                                : indices_by_option(file, options.columns, contents.names.size());
    for (const std::size_t index : indices) add_column(contents.members[index]);
    sensor_ = npz_sensor(file, contents);

    const npz_column& times = columns_[t_field];
    std::optional<io::time_unit> stated =
        options.time_unit ? options.time_unit : times.field().unit;
    if (!stated) stated = unit_by_name(file, contents.names[indices[t_field]]);
    const auto sample = [&](event_field field) {
      return sample_of(columns_[field].peek(rows_left(event_block::capacity)));
    };
    scale_ = stated ? time_scale{*stated} : time_scale{unit_by_value(file, sample), true};
    polarities_ = polarity_code_of(sample(p_field));
  }

  bool is_one_piece() const override { return true; }

 private:
  /// Rows to decompress at once: enough to be worth the threads, and few enough for their caches.
  static constexpr std::size_t fetched_rows = 8 * event_block::capacity;

  void add_column(const zip_member& member) {
    const npz_column& column = columns_.emplace_back(file_, member);
    const std::optional<std::uint64_t> size = column.size();
    if (!size) {
      fail<data_error>(
          column.name(),
          " is not a column; expected one integer, bool, float32 or float64 for each event");
    }
    if (columns_.size() > 1 && *size != num_rows_) {
      fail<data_error>(column.name(), " has ", counted(*size, "value"), ", but there are ",
                       counted(num_rows_, "time"));
    }
    num_rows_ = *size;
  }

  std::size_t rows_left(std::size_t most) const {
    return std::min<std::uint64_t>(num_rows_ - row_, most);
  }

  std::size_t decode(event_block out) override {
    const std::size_t count = rows_left(event_block::capacity);
    if (count == 0) return end();
    if (row_ % fetched_rows == 0 && rows_left(fetched_rows) > count) fetch_in_parallel();
    for (const event_field field : {t_field, x_field, y_field, p_field}) {
      npz_column& column = columns_[field];
      if (const std::optional<bad_value> bad = convert(field, column.peek(count), out)) {
        fail<data_error>(column.name(), ", event ", row_ + bad->index, ": ", field_letters[field],
                         " = ", bad->value, " ", describe(bad->fault));
      }
      column.consume(count);
    }
    row_ += count;
    show_progress(file_, row_, num_rows_);
    return count;
  }

  void fetch_in_parallel() {
    if (!workers_) workers_.emplace(threads_);
    workers_->run(columns_.size(), [&](std::size_t field, std::size_t /*worker*/) {
      columns_[field].fetch(rows_left(fetched_rows));
    });
  }

  std::size_t end() {
    std::uint64_t rest = 0;
    for (npz_column& column : columns_) rest += column.finish();
    if (rest > 0) warn(concat("ignored ", counted(rest, "byte"), " after the arrays"));
    finish();
    return 0;
  }

  std::vector<npz_column> columns_;  ///< By `event_field`.
  std::uint64_t num_rows_ = 0;
  std::uint64_t row_ = 0;
  unsigned threads_;
  std::optional<worker_team> workers_;
};

/// Reads one member as a .npy file.
class npz_array_source final : public event_source {
 public:
  npz_array_source(input_file& file, const npz_contents& contents, const zip_member& member,
                   const io::open_options& options)
      : archive_(file),
        sensor_(npz_sensor(file, contents)),
        member_bytes_(member.size_bytes),
        member_(open_zip_member(file, member)),
        array_(open_npy(*member_, options)) {
    member_->forget_start();
  }

  std::string_view format() const override { return "npz"; }
  std::optional<events::sensor_size> sensor() const override { return sensor_; }
  events::raw_tally tally() const override { return {}; }
  bool is_one_piece() const override { return true; }

  events::view next_events(std::vector<events::trigger>* triggers, std::size_t wanted) override {
    const events::view block = array_->next_events(triggers, wanted);
    show_progress(archive_, member_->position_bytes(), member_bytes_);
    return block;
  }

  std::vector<message> warnings(const events::raw_tally& decoded) const override {
    return array_->warnings(decoded);
  }

 private:
  input_file& archive_;
  std::optional<events::sensor_size> sensor_;
  std::uint64_t member_bytes_;
  std::unique_ptr<input_file> member_;
  std::unique_ptr<event_source> array_;
};

/// The member that holds all the events. Null if each column is a member of its own.
const zip_member* member_with_all_events(const input_file& file, const npz_contents& contents,
                                         const io::open_options& options) {
  if (!options.stream.empty()) {
    if (const zip_member* chosen = contents.find(options.stream)) return chosen;
    fail<argument_error>(the_option("stream"), " is ", excerpt(options.stream), "; the members of ",
                         file.name(), " are ", contents.listing());
  }
  const column_names names = contents.names;
  if (names.size() == 1) return contents.members.data();
  if (count_named_fields(names) == 4) return nullptr;
  const auto is_events = [](std::string_view name) {
    const std::string lower = lower_case(name);
    return contains(lower, "events") || lower == "event" || lower == "event_data";
  };
  if (std::ranges::count_if(names, is_events) == 1) {
    return contents.find(*std::ranges::find_if(names, is_events));
  }
  if (!options.columns.empty()) return nullptr;
  fail<data_error>(file.name(), " has the members ", contents.listing(),
                   "; name the one with the events with ", the_option("stream"),
                   ", or say what each holds with ", the_option("columns"),
                   ", as in _,t,x,y,p, where _ skips one");
}

}  // namespace

std::unique_ptr<event_source> open_npz(input_file& file, const io::open_options& options) {
  if (!file.size_bytes()) file.copy_to_file();  // The directory is at the end.
  const npz_contents contents(file);
  if (const zip_member* member = member_with_all_events(file, contents, options)) {
    return std::make_unique<npz_array_source>(file, contents, *member, options);
  }
  return std::make_unique<npz_columns_source>(file, contents, options);
}

}  // namespace densefold::detail

// Takes and gives tables through Arrow's C data interface, so that neither pyarrow nor Polars is
// imported.

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cerrno>
#include <deque>
#include <string>
#include <vector>

#include "arrays.hpp"
#include "base/errors.hpp"

namespace densefold::python {
namespace {

// These three have the layout that the Arrow specification fixes.
struct arrow_schema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t num_children;
  arrow_schema** children;
  arrow_schema* dictionary;
  void (*release)(arrow_schema*);
  void* private_data;
};

struct arrow_array {
  std::int64_t length;
  std::int64_t null_count;
  std::int64_t offset;
  std::int64_t num_buffers;
  std::int64_t num_children;
  const std::uint8_t** buffers;
  arrow_array** children;
  arrow_array* dictionary;
  void (*release)(arrow_array*);
  void* private_data;
};

struct arrow_stream {
  int (*get_schema)(arrow_stream*, arrow_schema*);
  int (*get_next)(arrow_stream*, arrow_array*);
  const char* (*get_last_error)(arrow_stream*);
  void (*release)(arrow_stream*);
  void* private_data;
};

template <class Struct>
struct released_at_end {
  released_at_end() = default;
  released_at_end(released_at_end&& other) noexcept : value(std::exchange(other.value, {})) {}
  ~released_at_end() {
    if (value.release != nullptr) value.release(&value);
  }

  Struct value{};
};

/// A whole buffer, the index in it of the first value, the number of values, and that of nulls.
using arrow_chunk = std::tuple<nb::ndarray<nb::numpy, const std::uint8_t>, std::int64_t,
                               std::int64_t, std::int64_t>;
/// Name, format and chunks. Only numbers, bools and times have chunks.
using arrow_column = std::tuple<std::string, std::string, std::vector<arrow_chunk>>;

int bits_per_value(std::string_view format) {
  if (format.starts_with("tD") || format.starts_with("ts")) return 64;
  if (format == "b") return 1;
  if (format == "c" || format == "C") return 8;
  if (format == "s" || format == "S" || format == "e") return 16;
  if (format == "i" || format == "I" || format == "f") return 32;
  return format == "l" || format == "L" || format == "g" ? 64 : 0;
}

std::int64_t count_nulls(const arrow_array& array, std::int64_t first, std::int64_t length) {
  const std::uint8_t* validity = array.buffers[0];
  if (array.null_count == 0 || validity == nullptr) return 0;
  std::int64_t count = 0;
  for (std::int64_t i = first; i < first + length; ++i) count += ~validity[i / 8] >> i % 8 & 1;
  return count;
}

/// Gathers batches. An array that is not a struct is a table of one column.
class arrow_table {
 public:
  explicit arrow_table(const arrow_schema& schema)
      : is_struct_(std::string_view(schema.format) == "+s") {
    for (std::int64_t i = 0; i < (is_struct_ ? schema.num_children : 1); ++i) {
      const arrow_schema& field = is_struct_ ? *schema.children[i] : schema;
      columns_.push_back({field.name != nullptr ? field.name : "",
                          field.dictionary != nullptr ? "dictionary" : field.format,
                          {}});
    }
  }

  void append(const arrow_array& batch, nb::handle owner) {
    if (batch.length == 0) return;
    const std::int64_t null_rows = is_struct_ ? count_nulls(batch, batch.offset, batch.length) : 0;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      auto& [name, format, chunks] = columns_[i];
      const int bits = bits_per_value(format);
      if (bits == 0) continue;
      const arrow_array& array = is_struct_ ? *batch.children[i] : batch;
      const std::int64_t first = array.offset + (is_struct_ ? batch.offset : 0);
      const auto size_bytes = static_cast<std::size_t>(((first + batch.length) * bits + 7) / 8);
      chunks.push_back({{array.buffers[1], {size_bytes}, owner},
                        first,
                        batch.length,
                        std::max(null_rows, count_nulls(array, first, batch.length))});
    }
  }

  std::vector<arrow_column> columns() && { return std::move(columns_); }

 private:
  bool is_struct_;
  std::vector<arrow_column> columns_;
};

template <class Struct>
Struct& inside(const nb::capsule& capsule, const char* name) {
  auto* found = static_cast<Struct*>(capsule.data(name));
  if (found->release == nullptr) detail::fail<argument_error>("the ", name, " was already used");
  return *found;
}

std::vector<arrow_column> read_arrow_array(const nb::capsule& schema, const nb::capsule& array) {
  arrow_table table(inside<arrow_schema>(schema, "arrow_schema"));
  table.append(inside<arrow_array>(array, "arrow_array"), array);
  return std::move(table).columns();
}

std::vector<arrow_column> read_arrow_stream(const nb::capsule& capsule) {
  auto& stream = inside<arrow_stream>(capsule, "arrow_array_stream");
  const auto check = [&](int code) {
    if (code == 0) return;
    const char* reason = stream.get_last_error(&stream);
    detail::fail<data_error>("the Arrow stream failed: ", reason != nullptr ? reason : "no reason");
  };
  released_at_end<arrow_schema> schema;
  check(stream.get_schema(&stream, &schema.value));
  arrow_table table(schema.value);
  for (;;) {
    const auto [batch, owner] = give_to_python(released_at_end<arrow_array>{});
    check(stream.get_next(&stream, &batch->value));
    if (batch->value.release == nullptr) return std::move(table).columns();
    table.append(batch->value, owner);
  }
}

/// A name, an Arrow format, and values of one axis. All columns of a table have one length.
using lent_column = std::tuple<std::string, std::string, host_array>;

/// What an exported schema or array owns. Each child has its own, since a consumer may move it out.
template <class Struct>
struct exported {
  static void release(Struct* self) {
    delete static_cast<exported*>(self->private_data);
    self->release = nullptr;
  }

  void adopt(const Struct& child) { pointers.push_back(&(children.emplace_back().value = child)); }

  lent_column column;
  std::array<const std::uint8_t*, 2> buffers{};  ///< The first is for nulls, and there are none.
  std::deque<released_at_end<Struct>> children{};
  std::vector<Struct*> pointers{};
};

/// These export `column`, with `children` as its own.
/// @{
arrow_schema export_schema(const lent_column& column, std::span<const lent_column> children) {
  using owner = exported<arrow_schema>;
  auto kept = std::make_unique<owner>(lent_column(std::get<0>(column), std::get<1>(column), {}));
  for (const lent_column& each : children) kept->adopt(export_schema(each, {}));
  const auto& [name, format, values] = kept->column;
  return {format.c_str(),       name.c_str(),          nullptr, 0,
          std::ssize(children), kept->pointers.data(), nullptr, owner::release,
          kept.release()};
}

arrow_array export_array(const lent_column& column, std::span<const lent_column> children) {
  using owner = exported<arrow_array>;
  auto kept = std::make_unique<owner>(column);
  for (const lent_column& each : children) kept->adopt(export_array(each, {}));
  const host_array& values = std::get<2>(children.empty() ? column : children[0]);
  if (children.empty()) kept->buffers[1] = static_cast<const std::uint8_t*>(values.data());
  return {.length = static_cast<std::int64_t>(values.size()),
          .null_count = 0,
          .offset = 0,
          .num_buffers = children.empty() ? 2 : 1,
          .num_children = std::ssize(children),
          .buffers = kept->buffers.data(),
          .children = kept->pointers.data(),
          .dictionary = nullptr,
          .release = owner::release,
          .private_data = kept.release()};
}
/// @}

lent_column whole_table() { return {"", "+s", {}}; }

template <class Struct>
nb::capsule to_capsule(const Struct& made, const char* name) {
  auto kept = std::make_unique<released_at_end<Struct>>();
  kept->value = made;
  nb::capsule capsule(kept.get(), name, [](void* own) noexcept {
    delete static_cast<released_at_end<Struct>*>(own);
  });
  std::ignore = kept.release();
  return capsule;
}

std::tuple<nb::capsule, nb::capsule> write_arrow_array(const std::vector<lent_column>& columns) {
  return {to_capsule(export_schema(whole_table(), columns), "arrow_schema"),
          to_capsule(export_array(whole_table(), columns), "arrow_array")};
}

/// A stream of one batch.
nb::capsule write_arrow_stream(std::vector<lent_column> columns) {
  struct table {
    std::vector<lent_column> columns;
    bool is_given = false;
  };
  const arrow_stream stream{
      .get_schema =
          [](arrow_stream* self, arrow_schema* out) noexcept {
            try {
              *out = export_schema(whole_table(), static_cast<table*>(self->private_data)->columns);
              return 0;
            } catch (const std::bad_alloc&) {
              return ENOMEM;
            }
          },
      .get_next =
          [](arrow_stream* self, arrow_array* out) noexcept {
            try {
              auto& [all, is_given] = *static_cast<table*>(self->private_data);
              *out =
                  std::exchange(is_given, true) ? arrow_array{} : export_array(whole_table(), all);
              return 0;
            } catch (const std::bad_alloc&) {
              return ENOMEM;
            }
          },
      .get_last_error = [](arrow_stream*) -> const char* { return nullptr; },
      .release =
          [](arrow_stream* self) {
            delete static_cast<table*>(self->private_data);
            self->release = nullptr;
          },
      .private_data = new table{std::move(columns)}};
  return to_capsule(stream, "arrow_array_stream");
}

}  // namespace

void bind_arrow(nb::module_& module) {
  module.def("read_arrow_array", &read_arrow_array);
  module.def("read_arrow_stream", &read_arrow_stream);
  module.def("write_arrow_array", &write_arrow_array);
  module.def("write_arrow_stream", &write_arrow_stream);
}

}  // namespace densefold::python

#pragma once

#include <cstdint>
#include <memory>

#include "base/errors.hpp"
#include "densefold/io/reader.hpp"
#include "io/read/formats.hpp"

namespace densefold::io {

struct reader::state {
  enum class block_kind : std::uint8_t { none, events, raw };

  state(const std::filesystem::path& path, open_options chosen)
      : file(path),
        options(std::move(chosen)),
        stamp(file.stamp()),
        source(detail::open_by_content(file, options)) {}

  /// Refuses to mix the two kinds of block in a pass: raw words bypass the decoder, whose later
  /// events would then be wrong.
  detail::event_source& source_for(block_kind kind) {
    if (pass != block_kind::none && pass != kind) {
      detail::fail<argument_error>(file.name(),
                                   ": one pass takes either next_events or next_raw, not both");
    }
    pass = kind;
    file.forget_start();
    return *source;
  }

  detail::input_file file;
  open_options options;
  detail::file_stamp stamp;  ///< When it was opened.
  std::unique_ptr<detail::event_source> source;
  block_kind pass = block_kind::none;
};

}  // namespace densefold::io

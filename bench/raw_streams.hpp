#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "densefold/events/raw.hpp"

namespace densefold::bench {

/// Is given a RAW file a few megabytes at a time: first the header, then whole words.
using raw_sink = std::function<void(std::string_view bytes)>;

/// Exactly `count` events of the generated scene: 1280x720, 25 to a microsecond, from time 0.
void write_scene(events::raw_format format, std::uint64_t count, const raw_sink& sink);

/// A short recording, repeated whole until it has at least `count` events.
void write_repeated(const std::filesystem::path& recording, std::uint64_t count,
                    const raw_sink& sink);

}  // namespace densefold::bench

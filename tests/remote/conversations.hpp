#pragma once

// What real clients say, for the fuzzer and the tests to damage.

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "densefold/densefold.hpp"
#include "remote/running_server.hpp"
#include "remote/server/listener.hpp"
#include "remote/server/session.hpp"

namespace densefold::test {

namespace remote = detail::remote;

/// The requests of each connection that `calls` makes, one after another.
inline std::vector<std::string> conversations_of(const std::function<void(context&)>& calls) {
  const std::string path = new_socket_path();
  const remote::listener listening(path);
  const auto record = [](detail::file_descriptor socket) {
    const server_options options{.backend = "reference"};
    remote::channel client(std::move(socket), remote::no_timeout);
    remote::session served(options, remote::ownership::client);
    std::string heard;
    while (const auto request = client.receive()) {
      heard.append(reinterpret_cast<const char*>(&request->header), sizeof request->header);
      heard.append(reinterpret_cast<const char*>(request->payload.data()), request->payload.size());
      client.send(served.answer(*request, client.descriptors()));
    }
    return heard;
  };
  auto client = std::async(std::launch::async, [&] {
    context ctx = context::open("unix:" + path);
    calls(ctx);
  });
  std::vector<std::future<std::string>> records;
  while (client.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
    detail::file_descriptor socket(accept(listening.socket().number(), nullptr, nullptr));
    if (socket.is_open()) {
      records.push_back(std::async(std::launch::async, record, std::move(socket)));
    }
  }
  client.get();
  std::vector<std::string> all(records.size());
  std::ranges::transform(records, all.begin(), [](auto& each) { return each.get(); });
  return all;
}

/// Every operation and every verb is in one of them.
inline std::vector<std::string> sample_conversations() {
  using namespace events;
  const table some{{10, 20, 35, 35, 70}, {0, 1, 2, 3, 1}, {0, 1, 1, 2, 1}, {1, 0, 1, 1, 0}};
  const sensor_size sensor{4, 3};
  const transform moved = transform(sensor).crop({1, 0}, {3, 3}).drop(std::vector<pixel>{{0, 0}});
  const std::vector<float> map(24, 1.25F);
  const std::vector<std::uint16_t> words{0x8001, 0x6002, 0x0001, 0x2802, 0x3001, 0x5003, 0x6050};
  const auto make = [&](const representation& what) {
    return [&, what](context& ctx) { compute(ctx, some, what); };
  };
  const auto stream_of = [&](const representation& what) {
    return [&, what](context& ctx) {
      stream open = open_stream(ctx, what);
      const auto ignore = [](const window&) {};
      open.push(some, ignore);
      open.advance_to(100, ignore);
      open.flush(ignore);
      open.reset();
      open.push(raw_view{raw_format::evt3, {words.data(), 2 * words.size()}}, ignore);
      open.flush(ignore);
    };
  };
  const auto fold_in = [](bitmap::layout layout) {
    return [layout](context& ctx) {
      const bitmap::shape request{9, 2, {-1, 2}, layout};
      const bitmap::bits found(bitmap::num_bits(request));
      bitmap::fold_unfold(ctx, found, request);
      bitmap::fold(ctx, found, request);
      bitmap::highest_set_bit(ctx, bitmap::unfold(ctx, 5, request));
      const bitmap::request_batch many(std::vector<std::uint64_t>{3, 70}, 2, {-1, 2}, layout);
      bitmap::fold_unfold(ctx, bitmap::bits(many.num_bits()), many);
      const bitmap::model served(
          {{.block_tokens = 4},
           {.attention = bitmap::attention::sliding_window, .block_tokens = 4, .window_tokens = 9}},
          {.layout = layout});
      bitmap::explain(ctx, bitmap::bits(served.num_bits(50)), served, {50});
      bitmap::index fleet(served, 70);
      const std::vector<std::uint64_t> hashes{1, 2, 3, 4};
      fleet.add(69, 0, hashes);
      fleet.find_hits(ctx, std::vector<bitmap::hashed_prompt>{{hashes, 16}, {hashes, 17, 9}});
    };
  };
  const std::vector<std::function<void(context&)>> clients{
      fold_in(bitmap::layout::chunk_major),
      fold_in(bitmap::layout::group_major),
      fold_in(bitmap::layout::rows),
      [](context& ctx) { bitmap::unfold_rows(ctx, 3, {9, 1, {-1, 2}, bitmap::layout::rows}); },
      make(frame_options{.sensor = sensor, .bins = 3, .transform = moved}),
      make(voxel_options{.sensor = sensor, .bins = 3, .normalize = true}),
      make(voxel_options{.sensor = sensor, .bins = 3, .rectify_map = map}),
      make(surface_options{.sensor = sensor, .window_us = 30, .tau_us = 10}),
      make(histogram_options{.sensor = sensor, .bins = 2}),
      make(density_options{.sensor = sensor, .bins = 3}),
      make(tore_options{.sensor = sensor, .depth = 2, .bins = 2}),
      make(bina_rep_options{.sensor = sensor}),
      make(hats_options{.sensor = sensor, .cell_size = 3, .patch_size = 3}),
      [&](context& ctx) { filter(ctx, some, {.sensor = sensor, .denoise_us = 50}); },
      make(voxel_options{.sensor = sensor, .bins = 2, .windows = {.duration_us = 30, .step = 20}}),
      make(frame_options{.sensor = sensor, .windows = {.count = 2, .ends_us = some.t}}),
      [&](context& ctx) {
        batch(ctx, std::vector<view>{some, subrange(some, 1, 3)},
              frame_options{.sensor = sensor, .window_us = 30}, nullptr, {.time_first = true});
      },
      [&](context& ctx) { filter(ctx, some, {.transform = moved}); },
      stream_of(frame_options{.sensor = sensor, .window_us = 2000, .overlap = 1000}),
      stream_of(histogram_options{.sensor = sensor, .bins = 2, .windows = {.duration_us = 2000}}),
      stream_of(surface_options{.sensor = sensor, .window_us = 2000, .tau_us = 10}),
      stream_of(voxel_options{.sensor = sensor, .bins = 3, .start_us = 0, .end_us = 5000})};
  std::vector<std::string> all;
  all.reserve(clients.size());
  for (const auto& calls : clients) all.push_back(conversations_of(calls).back());
  return all;
}

/// Gives a session these frames, with new regions wherever they attach any. Returns the number that
/// it answered without an error.
inline std::size_t replay(std::string_view said, const std::string& backend) {
  const server_options options{
      .backend = backend, .context = {.threads = 1}, .max_client_bytes = 1 << 20};
  remote::session served(options, remote::ownership::shared);
  std::size_t num_answered = 0;
  for (std::span rest = std::as_bytes(std::span(said)); !rest.empty();) {
    try {
      const std::size_t size = remote::frame_size(rest);
      if (size > rest.size()) break;
      // Of its own size, so that reading past it is seen.
      const std::vector<std::byte> bytes(rest.begin(), rest.begin() + size);
      rest = rest.subspan(size);
      const remote::frame request = remote::frame_in(bytes);
      std::vector<detail::file_descriptor> files;
      if (request.header.verb != remote::verb::hello) {
        const auto changes = remote::payload_reader(request.payload).take<remote::region_changes>();
        files.resize(std::min(std::popcount(changes.attached), 4));
        for (auto& each : files) each = std::move(detail::shared_block(8192).file);
      }
      served.answer(request, files);
      ++num_answered;
    } catch (const backend_error&) {
      break;
    } catch (const error&) {
      continue;
    }
  }
  return num_answered;
}

}  // namespace densefold::test

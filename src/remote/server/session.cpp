#include "remote/server/session.hpp"

#include <algorithm>
#include <chrono>

#include "base/cancellation.hpp"
#include "base/thread_pool.hpp"

namespace densefold::detail::remote {
namespace {

/// A client that connects and sends nothing would otherwise count against `max_clients` for ever.
constexpr timeout hello_timeout = std::chrono::seconds(5);

/// For settings in which 0 means no limit.
template <class T>
T lower_limit(T one, T other) {
  return one == 0 || other == 0 ? std::max(one, other) : std::min(one, other);
}

}  // namespace

session::session(const server_options& options, ownership owner)
    : options_(options), owner_(owner), regions_(options.max_client_bytes) {}

void session::handshake(payload_reader& request) {
  const auto wanted = request.take<hello_request>();
  request.expect_end();
  context_options own = options_.context;
  if (owner_ == ownership::shared) own.threads = thread_count(own.threads);
  if (owner_ == ownership::client) own.memory = wanted.memory;
  own.threads = lower_limit(own.threads, wanted.threads);
  own.budget_bytes = lower_limit(own.budget_bytes, wanted.budget_bytes);
  own.chunk_events = lower_limit(own.chunk_events, wanted.chunk_events);
  backend_.emplace(options_.backend, own);

  reply_(options_.max_client_bytes);
  reply_.put_text(options_.backend);
}

call_order& session::begun() {
  if (!order_) fail<argument_error>("the server has no operation under way; reset the stream");
  return *order_;
}

buffers session::read_operation(payload_reader& request, call_costs& costs) {
  request(op_);
  const buffers arguments = arguments_.read(request, regions_, costs);
  const input_limits limits =
      std::visit([&](const auto& op) { return check_operation(op, arguments); }, op_);
  regions_.require_room(limits.state_bytes);
  order_.emplace(op_, limits);
  return arguments;
}

const input& session::read_input(payload_reader& request, call_costs& costs) {
  call_order& order = begun();
  request(input_.encoding, input_.events);
  input_.parts = parts_.read(request, regions_, costs);
  request.expect_end();
  order.push(input_);
  return input_;
}

const outcome& session::call(dispatcher& backend, verb kind, payload_reader& request) {
  static constexpr outcome none;
  call_costs& costs = backend.start_call().report().costs;
  switch (kind) {
    case verb::run: {
      const buffers arguments = read_operation(request, costs);
      const input& in = read_input(request, costs);
      begun().finish();
      order_.reset();
      return backend.run(op_, arguments, in);
    }
    case verb::begin: {
      const buffers arguments = read_operation(request, costs);
      request.expect_end();
      require(!arguments_.has_inline_outputs(), "only a run has outputs in its reply");
      backend.begin(op_, arguments, memory_kind::host);
      return none;
    }
    case verb::push: backend.push(read_input(request, costs)); return none;
    case verb::step: {
      const auto next = request.take<stream_step>();
      request.expect_end();
      begun().step(next);
      const outcome& result = backend.step(next);
      if (!begun().has_stepped(next, result)) order_.reset();
      return result;
    }
    default:
      request.expect_end();
      begun().finish();
      order_.reset();
      return backend.finish();
  }
}

std::span<const std::byte> session::answer(const frame& request,
                                           std::span<const file_descriptor> files) try {
  const verb kind = request.header.verb;
  if (request.header.status != status::ok) fail<protocol_error>("a request has a status");
  if ((kind == verb::hello) == backend_.has_value()) {
    fail<protocol_error>("the first request must be hello, and no other");
  }
  payload_reader payload(request.payload);
  reply_.start();
  if (!backend_) {
    handshake(payload);
  } else {
    regions_.apply(payload.take<region_changes>(), files);
    const outcome& result = call(*backend_, kind, payload);
    reply_(backend_->report().costs, result);
    if (kind == verb::run) arguments_.write_inline_outputs(reply_);
    if (result.tally.saturated != 0) reply_(result.tally.saturated);
  }
  return reply_.finish(request.header);
} catch (...) {
  order_.reset();
  throw;
}

bool serve_requests(channel& client, const server_options& options, ownership owner) {
  session served(options, owner);
  for (timeout limit = owner == ownership::shared ? hello_timeout : no_timeout;;
       limit = no_timeout) {
    frame_header asked;
    try {
      const std::optional<frame> request = client.receive(limit);
      if (!request) return true;
      asked = request->header;
      const cancel_scope while_wanted([&] {
        if (client.has_hung_up()) throw cancelled_error("the client has gone");
      });
      const std::span reply = served.answer(*request, client.descriptors());
      client.descriptors().clear();
      if (!client.send(reply)) return true;
    } catch (const std::exception& thrown) {
      const bool was_sent = client.send(frame_writer().failure(asked, thrown));
      if (status_of(thrown) == status::backend_error) {
        return dynamic_cast<const protocol_error*>(&thrown) != nullptr;
      }
      if (!was_sent || asked.verb == verb::hello) return true;
    }
  }
}

}  // namespace densefold::detail::remote

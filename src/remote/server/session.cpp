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

stream_order& session::begun() {
  if (!order_) fail<argument_error>("the server has no stream under way; reset the stream");
  return *order_;
}

const input& session::read_input(payload_reader& request, call_costs& costs) {
  request(input_.encoding, input_.events);
  samples_.clear();
  for (auto left = request.take<std::uint64_t>(); left > 0; --left) {
    samples_.push_back(request.take<sample>());
  }
  input_.samples = samples_;
  input_.parts = parts_.read(request, regions_, costs);
  request.expect_end();
  return input_;
}

void session::run(dispatcher& backend, payload_reader& request) {
  call_costs& costs = backend.report().costs;
  order_.reset();
  request(op_);
  const buffers arguments = arguments_.read(request, regions_, costs);
  const input& in = read_input(request, costs);
  const auto check = [&](const auto& op) {
    if constexpr (requires { check_samples(op, arguments, in); }) {
      return check_samples(op, arguments, in);
    } else {
      const input_limits limits = check_operation(op, arguments);
      check_input(limits, in);
      return limits.state_bytes;
    }
  };
  regions_.require_room(std::visit(check, op_));
  const outcome& result = backend.run(op_, arguments, in);
  reply_(costs, result);
  arguments_.write_inline_outputs(reply_);
}

void session::begin(dispatcher& backend, payload_reader& request) {
  call_costs& costs = backend.report().costs;
  request(op_);
  const buffers arguments = arguments_.read(request, regions_, costs);
  request.expect_end();
  auto* const job = std::get_if<job_operation>(&op_);
  require(job != nullptr, "only a job can be a stream");
  require(!arguments_.has_inline_outputs(), "only a run has outputs in its reply");
  const input_limits limits = check_stream(*job, arguments);
  regions_.require_room(limits.state_bytes);
  constexpr std::uint64_t bytes_per_event = 16;
  for (std::uint64_t* limit : {&job->stream.max_buffered_events, &job->stream.max_waiting_events}) {
    *limit = std::min(*limit, options_.max_client_bytes / bytes_per_event);
  }
  order_.emplace(limits);
  backend.begin(*job, arguments, memory_kind::host);
  reply_(costs);
}

void session::push(dispatcher& backend, payload_reader& request) {
  stream_order& order = begun();
  const input& in = read_input(request, backend.report().costs);
  order.push(in);
  backend.push(in);
  reply_(backend.report().costs);
}

void session::pull(dispatcher& backend, payload_reader& request) {
  const auto wanted = request.take<pull_request>();
  request.expect_end();
  begun().pull(wanted);
  stream_progress progress;
  backend.pull(wanted, progress);
  begun().has_pulled(wanted, progress);
  if (progress.fault) order_.reset();
  reply_(backend.report().costs, progress);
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
    dispatcher& backend = backend_->start_call();
    switch (kind) {
      case verb::run: run(backend, payload); break;
      case verb::begin: begin(backend, payload); break;
      case verb::push: push(backend, payload); break;
      default: pull(backend, payload);
    }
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

// The backend that passes each call on to another process, and its connection to that process.

#include <sys/socket.h>
#include <sys/types.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/cancellation.hpp"
#include "densefold/context.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/buffer.hpp"
#include "dispatch/host_survey.hpp"
#include "remote/client/outgoing_buffers.hpp"
#include "remote/client/runners.hpp"
#include "remote/protocol/channel.hpp"
#include "remote/protocol/frame.hpp"

namespace densefold::detail {
namespace remote {
namespace {

/// A client's end: requests and their replies, with a server or with a runner of its own.
class connection {
 public:
  /// Connects to "unix:PATH", or starts "runner:NAME", and says hello.
  connection(std::string name, const context_options& options);
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  ~connection();

  const std::string& served_backend() const { return served_backend_; }
  std::uint64_t max_client_bytes() const { return max_client_bytes_; }

  /// False once the other side has failed or gone, and in a forked child.
  bool is_usable() const { return !is_broken_ && getpid() == owner_; }

  frame_writer& start_request() { return request_.start(); }
  /// False if the other side had gone, and so did not take the request.
  bool send(verb kind, std::span<const int> descriptors = {});
  /// The reply, valid until the next. Throws the error that it holds, or else `backend_error`.
  payload_reader receive(timeout limit = no_timeout);

  /// Throws `backend_error`, and makes the connection unusable.
  [[noreturn]] void abandon(const message& why);

 private:
  file_descriptor open_socket();
  void handshake(const context_options& options);

  std::string name_;
  pid_t owner_ = getpid();
  std::optional<runner_process> runner_;
  channel channel_;
  frame_writer request_;
  frame_header asked_;
  bool is_broken_ = false;
  std::string served_backend_;
  std::uint64_t max_client_bytes_ = 0;
};

/// Long enough to start CUDA on a busy machine.
constexpr timeout hello_reply_timeout = std::chrono::seconds(60);
constexpr timeout reply_stall_timeout = std::chrono::seconds(60);
constexpr std::uint64_t max_name_bytes = 64;

connection::connection(std::string name, const context_options& options)
    : name_(std::move(name)), channel_(open_socket(), reply_stall_timeout) {
  try {
    handshake(options);
  } catch (const protocol_error& wrong) {
    abandon(wrong.message());
  } catch (const argument_error& refusal) {
    if (!runner_) throw;
    abandon(
        compose("the runner refused what its manifest or the context asks: ", refusal.message()));
  }
}

connection::~connection() {
  // Forked children may hold the socket open.
  if (getpid() == owner_) shutdown(channel_.socket().number(), SHUT_RDWR);
}

file_descriptor connection::open_socket() {
  if (name_.starts_with(server_prefix)) return connect_to(name_.substr(server_prefix.size()));
  return runner_.emplace(choose_runner(name_.substr(runner_prefix.size()))).take_socket();
}

void connection::handshake(const context_options& options) {
  start_request()(
      hello_request{options.threads, options.chunk_events, options.budget_bytes, options.memory});
  send(verb::hello);  // A server that refuses us may have said why, and gone.
  payload_reader reply = receive(hello_reply_timeout);
  reply(max_client_bytes_);
  served_backend_ = reply.take_text().substr(0, max_name_bytes);
  reply.expect_end();
}

bool connection::send(verb kind, std::span<const int> descriptors) {
  asked_ = {.verb = kind, .request_id = asked_.request_id + 1};
  is_broken_ = !channel_.send(request_.finish(asked_), descriptors);
  return !is_broken_;
}

payload_reader connection::receive(timeout limit) {
  while (limit == no_timeout && cancel_scope::current() != nullptr &&
         !channel_.wait_readable(timeout{50})) {
    if (!is_cancelled()) continue;
    is_broken_ = true;
    ::shutdown(channel_.socket().number(), SHUT_RDWR);  // So that the other side stops too.
    throw_if_cancelled();
  }
  const std::optional<frame> reply = channel_.receive(limit);
  if (!reply) {
    abandon(runner_ ? "the runner " + runner_->how_it_ended() : "the server has gone");
  }
  const frame_header& header = reply->header;
  if (header.status != status::ok) {
    is_broken_ |= header.status == status::backend_error;
    throw_reply(*reply);
  }
  if (header.request_id != asked_.request_id || header.verb != asked_.verb) {
    fail<protocol_error>("a reply is to another request");
  }
  return payload_reader(reply->payload);
}

void connection::abandon(const message& why) {
  is_broken_ = true;
  fail<backend_error>(name_, ": ", why);
}

/// A copy of `text` that lives as long as the program. No lock, since a fork may come at any time.
std::string_view interned(std::string text) {
  struct entry {
    std::string text;
    const entry* next;
  };
  static constinit std::atomic<const entry*> first = nullptr;
  for (const entry* each = first; each != nullptr; each = each->next) {
    if (each->text == text) return each->text;
  }
  auto* added = new entry{std::move(text), first};
  while (!first.compare_exchange_weak(added->next, added)) continue;
  return added->text;
}

/// Checks the results that callers use as indices, because a runner may be a third party's program.
bool is_plausible(const operation& op, const outcome& result) {
  if (const auto* filter = std::get_if<filter_operation>(&op)) {
    return result.num_kept <= filter->output.count;
  }
  if (const auto* fold = std::get_if<fold_operation>(&op)) {
    return fold->is_batch || fold->steps == fold_steps::unfold || result.hit <= fold->num_chunks;
  }
  const auto* highest = std::get_if<highest_bit_operation>(&op);
  return highest == nullptr || result.hit <= highest->num_bits;
}

/// Events to send at once: few enough to be still in the cache when the other process reads them.
constexpr std::uint64_t default_piece_events = 1 << 19;

/// `count` of the events, from `first` on. `parts` holds the list of their buffers.
input piece_of(const input& whole, std::uint64_t first, std::uint64_t count,
               std::vector<buffer>& parts) {
  parts.assign(whole.parts.begin(), whole.parts.end());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::uint64_t stride = whole.events.stride_of(i);
    parts[i].data += first * stride;
    parts[i].size_bytes -= (whole.events.count - count) * stride;
  }
  input piece{parts, whole.encoding, whole.events};
  piece.events.count = count;
  return piece;
}

class remote_backend final : public backend {
 public:
  remote_backend(backend_settings settings, std::string_view address)
      : settings_(std::move(settings)), address_(address) {
    const std::string served = connect().peer.served_backend();
    name_ = interned("remote:" + served);
    computes_ = backend_name(served).kind != backend_kind::noop;
  }

  std::string_view name() const override { return name_; }
  backend_capabilities capabilities() const override {
    return {.computes = computes_, .is_remote = true};
  }

  void run(const operation& op, buffers arguments, const input& in, outcome& result) override {
    // A survey reads only the ends of its input, or reads it as fast as it could be copied.
    if (const auto* survey = std::get_if<survey_operation>(&op)) {
      host_survey here;
      here.begin(*survey, arguments);
      here.push(in);
      return here.finish(result);
    }
    if (is_better_in_pieces(op, in)) return run_in_pieces(op, arguments, in, result);
    op_ = &op;
    exchange(verb::run, {.arguments = arguments, .in = &in}, &result);
  }

  void begin(const operation& op, buffers arguments) override {
    op_ = &op;
    num_closed_ = 0;
    exchange(verb::begin, {.arguments = arguments});
  }

  void push(const input& in) override { exchange(verb::push, {.in = &in}); }

  void step(const stream_step& next, outcome& result) override {
    const link& used = exchange(verb::step, {.next = &next}, &result);
    if (!std::holds_alternative<close_step>(next)) return;
    const std::uint64_t slots = std::get<accumulate_operation>(*op_).slots;
    used.arguments.take_staged_outputs(settings_.costs, num_closed_++ % slots, slots);
  }

  void finish(outcome& result) override { exchange(verb::finish, {}, &result); }

 private:
  /// The state that is replaced on reconnecting, and in a forked child.
  struct link {
    link(const std::string& address, const context_options& options) : peer(address, options) {}

    connection peer;
    attached_regions regions{peer.max_client_bytes()};
    outgoing_buffers arguments;
    outgoing_buffers parts;
  };

  /// What a request holds, in this order. The operation is sent if the arguments are.
  struct contents {
    std::optional<buffers> arguments{};
    const input* in = nullptr;
    const stream_step* next = nullptr;
  };

  std::uint64_t piece_events() const {
    const std::uint64_t chosen = settings_.options.chunk_events;
    return chosen != 0 ? chosen : default_piece_events;
  }

  /// Events that are not in shared memory are staged a piece at a time.
  bool is_better_in_pieces(const operation& op, const input& in) const {
    const auto is_shared = [](const buffer& part) {
      return find_shared_block(part.data, part.size_bytes) != nullptr;
    };
    return std::holds_alternative<accumulate_operation>(op) && !is_raw(in.encoding) &&
           in.events.count > piece_events() && !std::ranges::all_of(in.parts, is_shared);
  }

  void run_in_pieces(operation op, buffers arguments, const input& in, outcome& result) {
    std::get<accumulate_operation>(op).is_one_push = false;
    begin(op, arguments);
    std::uint64_t& scratch_bytes = settings_.costs.scratch_bytes;
    std::uint64_t with_one_piece = 0;
    for (std::uint64_t first = 0; first < in.events.count; first += piece_events()) {
      push(piece_of(in, first, std::min(piece_events(), in.events.count - first), piece_parts_));
      // Later pieces reuse the first one's memory, so count only that.
      if (first == 0) with_one_piece = scratch_bytes;
      scratch_bytes = with_one_piece;
    }
    finish(result);
  }

  link& connect() {
    link_.reset();
    link_ = std::make_unique<link>(address_, settings_.options);
    return *link_;
  }

  bool send(link& to, verb kind, const contents& held) {
    call_costs& costs = settings_.costs;
    to.regions.start_request();
    using enum outgoing_buffers::outputs;
    if (held.arguments) {
      const auto usual = kind == verb::run ? in_reply : staged;
      to.arguments.prepare(*held.arguments, has_gaps_in_output(*op_) ? staged_both_ways : usual,
                           to.regions, costs);
    }
    if (held.in != nullptr) to.parts.prepare(held.in->parts, staged, to.regions, costs);

    frame_writer& request = to.peer.start_request();
    request(to.regions.changes());
    if (held.arguments) {
      request(*op_);
      to.arguments.write(request);
    }
    if (held.in != nullptr) {
      request(held.in->encoding, held.in->events);
      to.parts.write(request);
    }
    if (held.next != nullptr) request(*held.next);
    return to.peer.send(kind, to.regions.descriptors());
  }

  void receive(link& from, verb kind, outcome* result) try {
    payload_reader reply = from.peer.receive();
    from.regions.confirm();
    ++settings_.costs.waits;
    add_to(settings_.costs, reply.take<call_costs>());
    auto given = reply.take<outcome>();
    if (kind == verb::run) from.arguments.take_inline_outputs(reply);
    if (!reply.is_at_end()) reply(given.tally.saturated);
    reply.expect_end();
    if (kind == verb::run || kind == verb::finish) {
      if (!is_plausible(*op_, given)) fail<protocol_error>("a reply has a result out of range");
      from.arguments.take_staged_outputs(settings_.costs);
    }
    if (result != nullptr) *result = given;
  } catch (const protocol_error& wrong) {
    from.peer.abandon(wrong.message());
  }

  link& exchange(verb kind, const contents& held, outcome* result = nullptr) {
    if (!link_ || !link_->peer.is_usable() || !send(*link_, kind, held)) {
      if (!held.arguments) {
        fail<backend_error>(address_, ": the operation was lost, since the other process has gone ",
                            "or this one has forked; reset the stream");
      }
      // No operation was under way, so the request can go to a new connection, as after a restart.
      send(connect(), kind, held);
    }
    receive(*link_, kind, result);
    return *link_;
  }

  backend_settings settings_;
  bool computes_ = true;
  std::string address_;
  std::string_view name_;
  std::unique_ptr<link> link_;
  const operation* op_ = nullptr;
  std::uint64_t num_closed_ = 0;
  std::vector<buffer> piece_parts_;
};

}  // namespace
}  // namespace remote

std::unique_ptr<backend> open_remote_backend(backend_settings settings, std::string_view name) {
  return std::make_unique<remote::remote_backend>(std::move(settings), name);
}

}  // namespace densefold::detail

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
#include "dispatch/job/as_stream.hpp"
#include "dispatch/job/host_survey.hpp"
#include "dispatch/job/host_worker.hpp"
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

bool has_valid_times(const event_summary& events) {
  return !events.has_times() || events.latest_us != INT64_MAX;
}

// These check the results that callers use as indices, because a runner may be a third party's
// program.

bool is_in_range(const job_operation& job, const pull_request& asked, std::uint64_t num_made_before,
                 const stream_progress& now) {
  const bool is_as_asked = job.is_one_tensor() ? now.num_made == 0 || now.num_made == job.length
                                               : now.num_made <= asked.num_wanted;
  return is_as_asked && now.num_made >= num_made_before &&
         now.num_made <= asked.num_released + job.length &&
         (now.fault || has_valid_times(now.events));
}

bool is_in_range(const operation& op, buffers arguments, const outcome& result) {
  if (const auto* job = std::get_if<job_operation>(&op)) {
    const auto is_valid = [&](const sample_report& each) {
      const bool is_all_or_none = each.length == job->length || each.length == 0;
      return each.length <= job->length && (each.fault || has_valid_times(each.events)) &&
             (is_all_or_none || !job->is_one_tensor());
    };
    return std::ranges::all_of(arguments[job_operation::reports].as<sample_report>(), is_valid);
  }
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
      return host_survey().run(*survey, arguments, in, result);
    }
    const auto* job = std::get_if<job_operation>(&op);
    if (job != nullptr && is_better_in_pieces(*job, in)) return run_in_pieces(*job, arguments, in);
    op_ = &op;
    exchange(verb::run, {.arguments = arguments, .in = &in},
             [&](link& from, payload_reader& reply) {
               reply(result);
               from.arguments.take_inline_outputs(reply);
               from.arguments.take_staged_outputs(settings_.costs);
               return is_in_range(op, arguments, result);
             });
  }

  void begin(const job_operation& job, buffers arguments) override {
    op_ = &(stream_ = job);
    num_made_ = 0;
    exchange(verb::begin, {.arguments = arguments}, [](auto&...) { return true; });
  }

  void push(const input& in) override {
    exchange(verb::push, {.in = &in}, [](auto&...) { return true; });
  }

  void pull(const pull_request& request, stream_progress& progress) override {
    exchange(verb::pull, {.wanted = &request}, [&](link& from, payload_reader& reply) {
      reply(progress);
      const job_operation& job = std::get<job_operation>(stream_);
      if (!is_in_range(job, request, num_made_, progress)) return false;
      for_each_written(job, from.arguments.list(), std::exchange(num_made_, progress.num_made),
                       progress.num_made, [&](auto... part) {
                         from.arguments.take_staged_part(settings_.costs, part...);
                       });
      return true;
    });
  }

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
    const pull_request* wanted = nullptr;
  };

  std::uint64_t piece_events() const {
    const std::uint64_t chosen = settings_.options.chunk_events;
    return chosen != 0 ? chosen : default_piece_events;
  }

  /// Long samples that are not in shared memory are staged a piece at a time.
  bool is_better_in_pieces(const job_operation& job, const input& in) const {
    const auto is_shared = [](const buffer& part) {
      return find_shared_block(part.data, part.size_bytes) != nullptr;
    };
    std::uint64_t count = 0;
    for (const sample& each : in.samples) count += each.events.count;
    return computes_ && !job.is_augmented() && count / in.samples.size() > piece_events() &&
           (!job.is_time_first || in.samples.size() == 1) &&
           !std::ranges::all_of(in.parts, is_shared);
  }

  void run_in_pieces(const job_operation& job, buffers arguments, const input& in) {
    const buffer& output = arguments[job_operation::output];
    const std::uint64_t tensor_bytes = output.size_bytes / in.samples.size();
    for (std::uint64_t i = 0; i < in.samples.size(); ++i) {
      const event_summary whole = survey_times(reader_of(in, in.samples[i]), job.cells.rules, {});
      const buffer tensor = to_write(output.data + i * tensor_bytes, tensor_bytes, output.memory);
      const sample_report report =
          run_as_stream(*this, job, arguments, in, i, whole, tensor, piece_events());
      pad_sample(job, tensor.data, report.fault ? 0 : report.length);
      arguments[job_operation::reports].as<sample_report>()[i] = report;
    }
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
      to.arguments.prepare(*held.arguments, needs_old_outputs(*op_) ? staged_both_ways : usual,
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
      request(held.in->encoding, held.in->events, held.in->samples.size());
      for (const sample& each : held.in->samples) request(each);
      to.parts.write(request);
    }
    if (held.wanted != nullptr) request(*held.wanted);
    return to.peer.send(kind, to.regions.descriptors());
  }

  /// `take(link, reply)` reads what follows the costs, and returns whether that is in range.
  template <class Take>
  void receive(link& from, const Take& take) try {
    payload_reader reply = from.peer.receive();
    from.regions.confirm();
    ++settings_.costs.waits;
    add_to(settings_.costs, reply.take<call_costs>());
    if (!take(from, reply)) fail<protocol_error>("a reply has a result out of range");
    reply.expect_end();
  } catch (const protocol_error& wrong) {
    from.peer.abandon(wrong.message());
  }

  template <class Take>
  void exchange(verb kind, const contents& held, const Take& take) {
    // Each request reuses the scratch of the one before.
    std::uint64_t& scratch_bytes = settings_.costs.scratch_bytes;
    const std::uint64_t scratch_before = std::exchange(scratch_bytes, 0);
    if (!link_ || !link_->peer.is_usable() || !send(*link_, kind, held)) {
      if (!held.arguments) {
        fail<backend_error>(address_, ": the operation was lost, since the other process has gone ",
                            "or this one has forked; reset the stream");
      }
      // No operation was under way, so the request can go to a new connection, as after a restart.
      send(connect(), kind, held);
    }
    receive(*link_, take);
    scratch_bytes = std::max(scratch_bytes, scratch_before);
  }

  backend_settings settings_;
  bool computes_ = true;
  std::string address_;
  std::string_view name_;
  std::unique_ptr<link> link_;
  const operation* op_ = nullptr;
  operation stream_;
  std::uint64_t num_made_ = 0;
};

}  // namespace
}  // namespace remote

std::unique_ptr<backend> open_remote_backend(backend_settings settings, std::string_view name) {
  return std::make_unique<remote::remote_backend>(std::move(settings), name);
}

}  // namespace densefold::detail

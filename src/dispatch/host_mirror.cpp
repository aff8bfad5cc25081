#include "dispatch/host_mirror.hpp"

#include <vector>

#include "base/host_memory.hpp"
#include "dispatch/buffer.hpp"

namespace densefold::detail {
namespace {

/// Host copies of the device buffers in a list.
class mirrored_buffers {
 public:
  mirrored_buffers(device_backend& gpu, call_costs& costs) : gpu_(gpu), costs_(costs) {}

  buffers bring_to_host(buffers originals, bool fills_outputs = false) {
    originals_ = originals;
    mirrors_.assign(originals.begin(), originals.end());
    if (scratch_.size() < mirrors_.size()) scratch_.resize(mirrors_.size());
    for (std::size_t i = 0; i < mirrors_.size(); ++i) {
      buffer& mirror = mirrors_[i];
      if (mirror.memory != memory_kind::device) continue;
      mirror.data = scratch_[i].reserve<std::byte>(mirror.size_bytes, costs_);
      mirror.memory = memory_kind::host;
      if (!mirror.is_output || fills_outputs) copy(originals[i], mirror);
    }
    return mirrors_;
  }

  /// Copies back one of `num_parts` equal parts of each output.
  void return_outputs(std::uint64_t part = 0, std::uint64_t num_parts = 1) {
    const auto part_of = [=](const buffer& whole) {
      const std::uint64_t size_bytes = whole.size_bytes / num_parts;
      return to_write(whole.data + part * size_bytes, size_bytes, whole.memory);
    };
    for (std::size_t i = 0; i < mirrors_.size(); ++i) {
      const buffer& original = originals_[i];
      if (original.is_output && original.memory == memory_kind::device) {
        copy(part_of(mirrors_[i]), part_of(original));
      }
    }
  }

 private:
  void copy(const buffer& from, const buffer& to) {
    if (from.size_bytes == 0) return;
    gpu_.copy({from.data, from.size_bytes, from.memory}, {to.data, to.size_bytes, to.memory});
    count_blocking_copy(costs_, from, to);
  }

  device_backend& gpu_;
  call_costs& costs_;
  buffers originals_;
  std::vector<buffer> mirrors_;
  std::vector<host_scratch> scratch_;
};

class host_mirror final : public backend {
 public:
  host_mirror(backend& host, device_backend& gpu, call_costs& costs)
      : host_(host), arguments_(gpu, costs), inputs_(gpu, costs) {}

  std::string_view name() const override { return host_.name(); }

  void begin(const operation& op, buffers arguments) override {
    host_.begin(op, arguments_.bring_to_host(arguments, has_gaps_in_output(op)));
    const auto* accumulation = std::get_if<accumulate_operation>(&op);
    slots_ = accumulation != nullptr ? accumulation->slots : 0;
    num_closed_ = 0;
  }

  void push(const input& in) override {
    host_.push({inputs_.bring_to_host(in.parts), in.encoding, in.events});
  }

  void step(const stream_step& next, outcome& result) override {
    host_.step(next, result);
    if (std::holds_alternative<close_step>(next)) {
      arguments_.return_outputs(num_closed_++ % slots_, slots_);
    }
  }

  void finish(outcome& result) override {
    host_.finish(result);
    arguments_.return_outputs();
  }

 private:
  backend& host_;
  mirrored_buffers arguments_;
  mirrored_buffers inputs_;
  std::uint64_t slots_ = 0;
  std::uint64_t num_closed_ = 0;
};

}  // namespace

std::unique_ptr<backend> open_host_mirror(backend& host, device_backend& gpu, call_costs& costs) {
  return std::make_unique<host_mirror>(host, gpu, costs);
}

}  // namespace densefold::detail

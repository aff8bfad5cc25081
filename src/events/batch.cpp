// Batches: the tensors of many samples, padded and stacked into one.

#include <algorithm>
#include <cstring>

#include "events/plan/call.hpp"
#include "events/plan/checks.hpp"
#include "events/plan/sample_runner.hpp"

namespace densefold::events {
namespace {

using namespace densefold::detail;

template <class Action>
void naming_sample(std::uint64_t index, const Action& action) {
  const auto named = [&](const error& cause) {
    return compose("sample ", index, ": ", cause.message());
  };
  try {
    action();
  } catch (const argument_error& cause) {
    throw argument_error(named(cause));
  } catch (const data_error& cause) {
    throw data_error(named(cause));
  } catch (const limit_error& cause) {
    throw limit_error(named(cause));
  }
}

void fill_with_zeros(dispatcher& dispatch, std::byte* first, std::uint64_t size,
                     memory_kind memory) {
  if (memory != memory_kind::device) {
    dispatch.guard().acquire(to_write(first, size, memory));
    std::memset(first, 0, size);
    return;
  }
  // Zero the first bytes from the host, then double the zeroed part with each copy on the device.
  static constexpr std::array<std::byte, 4096> zeros{};
  std::uint64_t done = std::min<std::uint64_t>(size, zeros.size());
  dispatch.copy({zeros.data(), done}, {first, done, memory});
  for (std::uint64_t more = 0; done < size; done += more) {
    more = std::min(done, size - done);
    dispatch.copy({first, more, memory}, {first + done, more, memory});
  }
}

class planned_batch {
 public:
  planned_batch(context& ctx, std::span<const view> samples, const representation& what,
                std::optional<dtype> fallback = {})
      : dispatch_(dispatcher::start_call(ctx)),
        samples_(samples),
        what_(prepared_recipe(what, fallback)) {
    if (samples.empty()) fail<argument_error>(during("batch"), "there are no samples");
    extents longest;
    for (std::uint64_t i = 0; i < samples.size(); ++i) {
      naming_sample(i, [&] {
        const extents own = planned_call(dispatch_, samples[i], what_).shape();
        if (own[0] > longest[0]) longest = own;
      });
    }
    shape_ = stacked(samples.size(), longest);
  }

  const extents& shape() const { return shape_; }
  const recipe& what() const { return what_; }

  void run(const mutable_tensor_view& out, std::vector<report>* reports) const {
    if (reports != nullptr) reports->resize(samples_.size());
    call_state::of(dispatch_).runner.run(
        samples_.size(), samples_, out, [&](dispatcher& own, std::uint64_t i) {
          naming_sample(i, [&] { run_sample(own, samples_[i], item_of(out, i)); });
          if (reports != nullptr) (*reports)[i] = own.report();
        });
  }

 private:
  void run_sample(dispatcher& own, const view& events, const mutable_tensor_view& padded) const {
    recipe adapted = what_;
    planned_call call(own, events, adapted);
    const mutable_tensor_view used{padded.data, call.shape(), padded.dtype, padded.memory};
    call.run(used);
    fill_with_zeros(own, static_cast<std::byte*>(used.data) + used.size_bytes(),
                    padded.size_bytes() - used.size_bytes(), padded.memory);
  }

  dispatcher& dispatch_;
  std::span<const view> samples_;
  recipe what_;
  extents shape_;
};

}  // namespace

tensor batch(context& ctx, std::span<const view> samples, const representation& what,
             std::vector<report>* reports) {
  const planned_batch call(ctx, samples, what);
  const dtype type = call.what().output_type();
  dispatcher::of(ctx).admit_output(call.what().call, call.shape().num_elements() * size_of(type));
  tensor out(ctx, call.shape(), type, call.what().memory.value_or(samples[0].memory));
  call.run(out, reports);
  return out;
}

void batch_into(context& ctx, std::span<const view> samples, const representation& what,
                const mutable_tensor_view& out, std::vector<report>* reports) {
  const planned_batch call(ctx, samples, what, out.dtype);
  check_output(call.what().call, out, call.shape(), call.what().output_type());
  call.run(out, reports);
}

extents batch_shape(context& ctx, std::span<const view> samples, const representation& what) {
  return planned_batch(ctx, samples, what).shape();
}

}  // namespace densefold::events

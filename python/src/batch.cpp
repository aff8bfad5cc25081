// Many samples into one tensor. A small sample is too little work to share among threads, so the
// samples are shared instead.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>

#include "core/fail.hpp"
#include "engine.hpp"

namespace densefold::python {
namespace {

extents with_first_axis(std::uint64_t size, const extents& rest) {
  std::vector<std::int64_t> sizes{static_cast<std::int64_t>(size)};
  sizes.insert(sizes.end(), rest.begin(), rest.end());
  return extents(sizes);
}

class batch {
 public:
  batch(engine& owner, const recipe& what, const std::vector<const borrowed_events*>& samples)
      : engine_(owner), what_(what), samples_(samples) {
    if (samples.empty()) detail::fail<argument_error>("batch: there are no samples");
    engine_.sample_reports.resize(samples.size());
    for (std::size_t i = 0; i < samples.size(); ++i) {
      engine_.failed_sample = i;
      shapes_.push_back(what.shape(engine_.ctx, samples[i]->view));
    }
    engine_.failed_sample.reset();
    longest_ = std::ranges::max(shapes_, {}, [](const extents& each) { return each[0]; });
  }

  extents shape() const { return with_first_axis(samples_.size(), longest_); }
  /// Only a stream says what type a recipe gives without computing it.
  dtype type() const { return what_.stream(context::open("reference")).dtype(); }

  void fill(const tensor_view& out) {
    if (out.memory != memory_kind::device || (!runs_on_host() && !is_ragged())) return run(out);
    tensor staged(engine_.ctx, out.shape, out.dtype);
    run(staged);
    engine_.ctx.copy(staged.bytes(), bytes_of(out));
  }

 private:
  bool is_ragged() const {
    return std::ranges::any_of(shapes_, [&](const extents& each) { return each != longest_; });
  }

  bool runs_on_host() const {
    const std::string_view name = engine_.ctx.name();
    return (name == "cpu" || name == "auto") &&
           std::ranges::all_of(samples_, [](const borrowed_events* each) {
             return each->view.memory == memory_kind::host;
           });
  }

  void run(const tensor_view& out) {
    const bool is_shared = runs_on_host() && samples_.size() >= engine_.pool.size();
    const unsigned num_threads = is_shared ? engine_.pool.size() : 1;
    while (is_shared && engine_.sample_contexts.size() < num_threads) {
      engine_.sample_contexts.push_back(
          context::open("cpu", {.threads = 1, .max_windows = engine_.ctx.options().max_windows}));
    }
    std::vector<std::exception_ptr> failures(samples_.size());
    std::atomic<std::size_t> next_sample = 0;
    engine_.pool.run(num_threads, num_threads, [&](std::size_t thread) {
      context& ctx = is_shared ? engine_.sample_contexts[thread] : engine_.ctx;
      for (std::size_t i = next_sample++; i < samples_.size(); i = next_sample++) {
        try {
          run_sample(ctx, i, item_of(out, i));
        } catch (...) {
          failures[i] = std::current_exception();
          next_sample = samples_.size();
        }
      }
    });
    for (std::size_t i = 0; i < failures.size(); ++i) {
      if (!failures[i]) continue;
      engine_.failed_sample = i;
      std::rethrow_exception(failures[i]);
    }
  }

  void run_sample(context& ctx, std::size_t i, const tensor_view& padded) {
    const tensor_view own{padded.data, shapes_[i], padded.dtype, padded.memory};
    what_.compute_into(ctx, samples_[i]->view, own);
    engine_.sample_reports[i] = ctx.last_report();
    std::memset(static_cast<std::byte*>(own.data) + own.size_bytes(), 0,
                padded.size_bytes() - own.size_bytes());
  }

  engine& engine_;
  const recipe& what_;
  const std::vector<const borrowed_events*>& samples_;
  std::vector<extents> shapes_;
  extents longest_;
};

}  // namespace

nb::object compute_batch(engine& self, const recipe& what,
                         const std::vector<const borrowed_events*>& samples, nb::handle out) {
  self.failed_sample.reset();
  std::optional<borrowed_output> target;
  if (!out.is_none()) target.emplace(out);
  tensor result;
  {
    const gil_released released;
    batch job(self, what, samples);
    if (target) {
      check_output(target->view, job.shape(), what.dtype);
    } else {
      result = self.allocate(job.shape(), job.type(), what.memory);
    }
    job.fill(target ? target->view : result);
  }
  return target ? nb::none() : to_python(std::move(result), self.device);
}

}  // namespace densefold::python

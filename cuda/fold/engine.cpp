#include "cuda/fold/engine.hpp"

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "cuda/fold/kernels.hpp"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/sizes.hpp"
#include "cuda/runtime/trace.hpp"

namespace densefold::detail::cuda {

/// Gives kernels a list of buffers as one array of words on the device, each buffer padded to a
/// word. A single buffer that already is such an array is used in place; others are copied.
class staged_words {
 public:
  staged_words(gpu& device, buffers parts) : device_(device), parts_(parts) {}

  /// Call this before the other members.
  void arrange(arrangement& memory);

  const std::uint64_t* read() const;

  /// Where to write the buffers. Call `download` after the kernel.
  std::uint64_t* prepare() const;
  void download() const;

 private:
  gpu& device_;
  buffers parts_;
  std::uint64_t* words_ = nullptr;
};

namespace {

constexpr std::uint64_t word_bytes = sizeof(std::uint64_t);

std::uint64_t words_in(const buffer& part) { return divide_up(part.size_bytes, word_bytes); }

std::uint64_t words_in(buffers parts) {
  std::uint64_t words = 0;
  for (const buffer& part : parts) words += words_in(part);
  return words;
}

bool is_ragged(const buffer& part) { return part.size_bytes % word_bytes != 0; }

bool is_usable_in_place(buffers parts) {
  return parts.size() == 1 && is_resident(parts[0].memory) && !is_ragged(parts[0]) &&
         reinterpret_cast<std::uintptr_t>(parts[0].data) % word_bytes == 0;
}

}  // namespace

void staged_words::arrange(arrangement& memory) {
  words_ = is_usable_in_place(parts_) ? parts_[0].as<std::uint64_t>().data()
                                      : memory.take<std::uint64_t>(words_in(parts_));
}

const std::uint64_t* staged_words::read() const {
  if (is_usable_in_place(parts_)) return prepare();
  // Kernels ignore the padding, but compute-sanitizer would report that they read uninitialised
  // memory.
  if (std::ranges::any_of(parts_, is_ragged)) {
    device_.work().zero(words_, words_in(parts_) * word_bytes);
  }
  std::uint64_t* next = words_;
  for (const buffer& part : parts_) {
    if (is_resident(part.memory) && part.size_bytes != 0) {
      device_.work().copy(next, part.data, part.size_bytes);
    } else {
      device_.upload(next, part.data, part.size_bytes);
    }
    next += words_in(part);
  }
  return words_;
}

std::uint64_t* staged_words::prepare() const {
  if (device_.is_in_managed_mode() && is_usable_in_place(parts_) &&
      parts_[0].memory == memory_kind::managed) {
    prefetch_to_device(parts_[0], device_.device(), device_.work());
  }
  return words_;
}

void staged_words::download() const {
  if (is_usable_in_place(parts_)) return;
  const std::uint64_t* next = words_;
  for (const buffer& part : parts_) {
    if (is_resident(part.memory) && part.size_bytes != 0) {
      device_.work().copy(part.data, next, part.size_bytes);
    } else {
      device_.download(part.data, next, part.size_bytes);
    }
    next += words_in(part);
  }
}

namespace {

/// Finds room on the device for all that a fold needs, and completes its plan.
segment_summary* arrange_fold(gpu& device, fold_planner& planner, fold_plan& plan,
                              std::initializer_list<staged_words*> staged) {
  segment_summary* summaries = nullptr;
  device.scratch().fit(workspace::lifetime::per_operation,
                       {"a fold, whose bitmaps are copied whole"},
                       [&](arrangement& memory, std::uint64_t) {
                         planner.arrange(memory);
                         summaries = memory.take<segment_summary>(plan.num_segments);
                         for (staged_words* each : staged) each->arrange(memory);
                       });
  planner.upload_tables(plan, device);
  return summaries;
}

}  // namespace

fold_plan fold_engine::make_plan(fold_operation model, buffers arguments,
                                 std::span<const fold_request> requests) {
  // If no request has a chunk, the bitmap is empty and so sets no limit on the size of the model,
  // or of the tables made from it. Plan for the smallest model instead.
  if (std::ranges::all_of(requests, [](const auto& each) { return each.num_chunks == 0; })) {
    model.num_groups = model.num_ranks = 1;
  }
  const auto windows = arguments[fold_operation::windows].as<const std::int64_t>();
  return planner_.plan(model, windows, requests, device_.costs());
}

void fold_engine::run(const fold_operation& op, buffers arguments, const input& in,
                      outcome& result) {
  const trace_range range("fold");
  hit_ = op.steps == fold_steps::unfold ? op.hit : 0;
  const fold_request single{op.num_chunks, 0};
  const buffer single_hit = to_write(&hit_, sizeof hit_);
  const auto requests = op.is_batch ? arguments[fold_operation::requests].as<const fold_request>()
                                    : std::span(&single, 1);
  if (requests.empty()) return;
  const buffers hit_buffer(op.is_batch ? &arguments[fold_operation::hits] : &single_hit, 1);
  const bool only_unfolds = op.steps == fold_steps::unfold;

  fold_plan plan = make_plan(op, arguments, requests);
  staged_words staged_found(device_, only_unfolds ? buffers{} : in.parts);
  staged_words staged_hits(device_, hit_buffer);
  staged_words staged_output(device_, arguments.subspan(fold_operation::output));
  segment_summary* const summaries =
      arrange_fold(device_, planner_, plan, {&staged_hits, &staged_found, &staged_output});

  std::uint64_t* const output = staged_output.prepare();
  if (only_unfolds) {
    unfold_hits(device_, plan, staged_hits.read(), output);
  } else {
    const std::uint64_t* const found = staged_found.read();
    std::uint64_t* const hits = staged_hits.prepare();
    summarise_segments(device_, plan, found, summaries);
    resolve_hits(device_, plan, summaries, hits);
    if (op.steps == fold_steps::both) {
      unfold_hits(device_, plan, hits, output);
    } else {
      device_.work().zero(output, divide_up(op.num_chunks, word_bits) * sizeof *output);
      mark_servable(device_, plan, found, summaries, output);
    }
    staged_hits.download();
  }
  staged_output.download();
  device_.wait_for_work();
  if (!op.is_batch) result.hit = hit_;
}

void prompt_engine::run(const prompt_operation& op, buffers arguments, const input& in, outcome&) {
  const trace_range range("prompt");
  const auto requests = arguments[prompt_operation::requests].as<const prompt_request>();
  if (requests.empty()) return;
  const auto stage = [&](prompt_operation::argument which) {
    return staged_words(device_, arguments.subspan(which, 1));
  };
  fold_plan plan = planner_.plan(op, requests, device_.costs());
  staged_words staged_found(device_, in.parts);
  staged_words staged_rules = stage(prompt_operation::rules);
  staged_words staged_requests = stage(prompt_operation::requests);
  staged_words staged_hits = stage(prompt_operation::hits);
  staged_words staged_servable = stage(prompt_operation::servable);
  segment_summary* const summaries = arrange_fold(
      device_, planner_, plan,
      {&staged_hits, &staged_found, &staged_rules, &staged_requests, &staged_servable});

  const found_prompts found{op, reinterpret_cast<const group_rule*>(staged_rules.read()),
                            reinterpret_cast<const prompt_request*>(staged_requests.read()),
                            staged_found.read()};
  summarise_segments(device_, plan, found, summaries);
  resolve_hits(device_, plan, summaries, staged_hits.prepare());
  if (const std::uint64_t size_bytes = arguments[prompt_operation::servable].size_bytes) {
    std::uint64_t* const servable = staged_servable.prepare();
    device_.work().zero(servable, size_bytes);
    mark_servable(device_, plan, found, summaries, servable);
    staged_servable.download();
  }
  staged_hits.download();
  device_.wait_for_work();
}

void highest_bit_engine::run(const highest_bit_operation& op, buffers, const input& in,
                             outcome& result) {
  const trace_range range("highest bit");
  result.hit = 0;
  if (op.num_bits == 0) return;
  staged_words bitmap(device_, in.parts);
  std::uint64_t* length = nullptr;
  device_.scratch().fit(workspace::lifetime::per_operation, {"a bitmap, which is copied whole"},
                        [&](arrangement& memory, std::uint64_t) {
                          length = memory.take<std::uint64_t>(1);
                          bitmap.arrange(memory);
                        });
  device_.work().zero(length, sizeof length_);
  find_highest_bit(device_, bitmap.read(), op.num_bits, length);
  device_.download(&length_, length, sizeof length_);
  device_.wait_for_work();
  result.hit = length_;
}

}  // namespace densefold::detail::cuda

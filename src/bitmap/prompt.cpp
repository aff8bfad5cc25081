// Finds the hits of prompts to a `model`, and explains them.

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "bitmap/planning.hpp"
#include "densefold/bitmap/prompt.hpp"

namespace densefold::detail {

struct prompt_plan {
  bitmap::model served;
  std::vector<prompt_request> requests{};
  std::uint64_t num_bits = 0;

  static const prompt_plan& of(const bitmap::prompt_batch& owner) { return *owner.plan_; }
};

}  // namespace densefold::detail

namespace densefold::bitmap {

using namespace densefold::detail;

namespace {

prompt_request lower(const model_plan& plan, const prompt& asked) {
  return {.num_tokens = asked.num_tokens,
          .num_chunks = plan.chunks_to_try(asked.num_tokens, asked.cap_tokens)};
}

/// Checked prompts, and their keys.
struct prompt_call {
  dispatcher& to;
  const model_plan& plan;
  std::span<const prompt_request> requests;
  const view& found;

  void run(std::span<const group_rule> rules, std::span<std::uint64_t> hits,
           memory_kind hits_memory = memory_kind::host,
           std::span<std::uint64_t> servable = {}) const {
    const std::array arguments{to_read(rules.data(), rules.size_bytes()),
                               to_read(requests.data(), requests.size_bytes()),
                               to_write(hits.data(), hits.size_bytes(), hits_memory),
                               to_write(servable.data(), servable.size_bytes())};
    const std::array parts{to_read(found)};
    to.run(plan.op, arguments, {parts});
  }
};

prompt_call start_batch(context& ctx, const char* call, const view& found,
                        const prompt_batch& prompts) {
  dispatcher& to = dispatcher::start_call(ctx);
  const prompt_plan& plan = prompt_plan::of(prompts);
  require_size(call, "found", found, plan.num_bits);
  return {to, model_plan::of(plan.served), plan.requests, found};
}

/// What each group could serve of each prompt, if the others missed nothing.
class group_answers {
 public:
  explicit group_answers(const prompt_call& prompts) : prompts_(prompts) {
    const prompt_request& last = prompts.requests.back();
    const std::vector<group_rule>& rules = prompts.plan.rules;
    const std::uint64_t num_words = last.servable_word + words_for(last.num_chunks);
    const std::uint64_t group_bytes = 8 * (num_words + prompts.requests.size());
    prompts.to.admit_output("explain",
                            std::min(rules.size(), UINT64_MAX / group_bytes) * group_bytes);

    const auto idle = [](const group_rule& rule) {
      return group_rule{rule.block_tokens, rule.blocks_per_chunk, 1, 1};
    };
    std::vector<group_rule> alone(rules.size());
    std::ranges::transform(rules, alone.begin(), idle);
    for (std::size_t group = 0; group < rules.size(); ++group) {
      alone[group] = rules[group];
      prompts.run(alone, hits_.emplace_back(prompts.requests.size()), memory_kind::host,
                  sets_.emplace_back(num_words));
      alone[group] = idle(rules[group]);
    }
  }

  explanation explain(std::size_t index) const {
    const prompt_request& request = prompts_.requests[index];
    const std::uint64_t chunk_tokens = prompts_.plan.op.chunk_tokens;
    explanation result{.servable = bits(request.num_tokens / chunk_tokens)};
    const mutable_bytes_view servable = result.servable.bytes();
    std::uint64_t hit = 0;
    for (std::uint64_t i = 0; i < words_for(request.num_chunks); ++i) {
      std::uint64_t word = all_ones;
      for (const auto& set : sets_) word &= set[request.servable_word + i];
      store_word(word, static_cast<std::byte*>(servable.data) + 8 * i, servable.size - 8 * i);
      if (word != 0) hit = 64 * i + std::bit_width(word);
    }
    result.hit_tokens = hit * chunk_tokens;
    for (const auto& own : hits_) result.longest_tokens.push_back(own[index]);
    if (hit < request.num_chunks) result.limiting_group = group_without(request, hit);
    return result;
  }

 private:
  /// A group that cannot serve the length of this bit. Full-attention groups are preferred, since
  /// the other groups' misses would not matter if those had none.
  std::optional<std::size_t> group_without(const prompt_request& request, std::uint64_t bit) const {
    std::optional<std::size_t> first;
    for (std::size_t group = 0; group < sets_.size(); ++group) {
      if ((sets_[group][request.servable_word + bit / 64] >> bit % 64 & 1) != 0) continue;
      if (prompts_.plan.groups[group].attention == attention::full) return group;
      if (!first) first = group;
    }
    return first;
  }

  const prompt_call& prompts_;
  std::vector<std::vector<std::uint64_t>> hits_;
  std::vector<std::vector<std::uint64_t>> sets_;
};

}  // namespace

prompt_batch::prompt_batch(const model& served, std::span<const prompt> prompts) {
  constexpr const char* call = "prompt_batch";
  const model_plan& rules = model_plan::of(served);
  auto plan = std::make_shared<prompt_plan>(prompt_plan{served});
  plan->requests.reserve(prompts.size());
  std::uint64_t servable_words = 0;
  for (const prompt& each : prompts) {
    prompt_request& request = plan->requests.emplace_back(lower(rules, each));
    request.offset_bytes = plan->num_bits / 8;
    request.servable_word = servable_words;
    plan->num_bits += 64 * words_for(rules.num_bits(call, each.num_tokens));
    require_within_limit(call, plan->num_bits);
    servable_words += words_for(request.num_chunks);
  }
  plan_ = std::move(plan);
}

std::size_t prompt_batch::num_requests() const { return plan_->requests.size(); }

std::uint64_t prompt_batch::num_bits() const { return plan_->num_bits; }

view prompt_batch::request(view whole, std::size_t index) const {
  require_request("prompt_batch", whole, plan_->num_bits, index, num_requests());
  const prompt_request& each = plan_->requests[index];
  return {whole.data() + each.offset_bytes, plan_->served.num_bits(each.num_tokens),
          whole.memory()};
}

mutable_view prompt_batch::request(mutable_view whole, std::size_t index) const {
  return as_mutable(request(view(whole), index));
}

std::uint64_t find_hit(context& ctx, const view& found, const model& served, const prompt& asked) {
  constexpr const char* call = "find_hit";
  dispatcher& to = dispatcher::start_call(ctx);
  const model_plan& plan = model_plan::of(served);
  require_size(call, "found", found, plan.num_bits(call, asked.num_tokens));
  const prompt_request request = lower(plan, asked);
  std::uint64_t hit = 0;
  prompt_call{to, plan, {&request, 1}, found}.run(plan.rules, {&hit, 1});
  return hit;
}

std::vector<std::uint64_t> find_hits(context& ctx, const view& found, const prompt_batch& prompts) {
  const prompt_call batched = start_batch(ctx, "find_hits", found, prompts);
  batched.to.admit_output("find_hits", batched.requests.size() * sizeof(std::uint64_t));
  std::vector<std::uint64_t> hits(batched.requests.size());
  batched.run(batched.plan.rules, hits);
  return hits;
}

void find_hits_into(context& ctx, const view& found, const prompt_batch& prompts,
                    std::span<std::uint64_t> hits, memory_kind hits_memory) {
  const prompt_call batched = start_batch(ctx, "find_hits", found, prompts);
  require_hits("find_hits", hits, batched.requests.size(), found);
  batched.run(batched.plan.rules, hits, hits_memory);
}

explanation explain(context& ctx, const view& found, const model& served, const prompt& asked) {
  constexpr const char* call = "explain";
  dispatcher& to = dispatcher::start_call(ctx);
  const model_plan& plan = model_plan::of(served);
  require_size(call, "found", found, plan.num_bits(call, asked.num_tokens));
  const prompt_request request = lower(plan, asked);
  return group_answers({to, plan, {&request, 1}, found}).explain(0);
}

std::vector<explanation> explain(context& ctx, const view& found, const prompt_batch& prompts) {
  const prompt_call batched = start_batch(ctx, "explain", found, prompts);
  if (batched.requests.empty()) return {};
  const group_answers answers(batched);
  std::vector<explanation> all(batched.requests.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = answers.explain(i);
  return all;
}

}  // namespace densefold::bitmap

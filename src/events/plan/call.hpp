#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "dispatch/dispatcher.hpp"
#include "events/plan/checks.hpp"
#include "events/plan/recipe.hpp"

namespace densefold::detail {

/// Callers' views as the samples of one operation. It keeps its memory when it is used again.
class sample_list {
 public:
  void clear();
  /// Checks the view. Returns the sample, whose settings are then to be filled in.
  sample& add(std::string_view call, const events::view& events, bool may_be_fractional);

  input get() const { return {parts_, encoding::samples, {}, samples_}; }
  std::span<const sample> samples() const { return samples_; }

 private:
  std::vector<sample> samples_;
  std::vector<buffer> parts_;
};

/// What a call on whole arrays asks for. A single call has one sample, and no axis for samples.
struct call_request {
  std::span<const events::view> samples;
  const events::representation& what;
  const events::batch_options* batch = nullptr;
};

/// One call on whole arrays, as one job. It keeps its memory when it is used again.
class job_call {
 public:
  /// Checks the options, and finds the shape. `fallback` is the output's type if they name none.
  /// The events are borrowed until the job has been run or queued.
  void plan(dispatcher& dispatch, const call_request& request, std::optional<dtype> fallback = {});

  const extents& shape() const { return shape_; }
  tensor allocate(context& ctx);
  void check(dispatcher& dispatch, const mutable_tensor_view& out);

  void run(dispatcher& dispatch, const mutable_tensor_view& out);
  std::shared_ptr<job_ticket> enqueue(dispatcher& dispatch, const mutable_tensor_view& out);
  buffers arguments() const { return arguments_; }

  /// Once the job is done: throws the first sample's error, or sets the tally and the windows.
  void conclude(report& total);
  /// After `conclude`.
  void report_samples(std::string_view backend, std::vector<report>& reports) const;

 private:
  /// The recipe of a sample that has settings of its own. Any augmentation is added to the list.
  recipe own_recipe(const call_request& request, std::size_t index, std::optional<dtype> fallback);
  void add_sample(const call_request& request, std::size_t index);
  void mark_augmented(const call_request& request, job_operation& job);
  std::uint64_t find_length(dispatcher& dispatch);
  /// Call this before reporting a wrong size: a bad event may be its cause, and the better error.
  void throw_on_bad_events(dispatcher& dispatch);
  void set_arguments(const buffer& output, std::uint64_t length);
  void conclude_sample(std::size_t index);
  void list_windows(std::size_t index, std::vector<interval>& windows) const;
  template <class Action>
  void naming_sample(std::size_t index, const Action& action) const;

  recipe what_;
  bool is_batch_ = false;
  memory_kind input_memory_ = memory_kind::host;
  operation job_;
  extents shape_;

  sample_list samples_;
  std::vector<events::transform> transforms_;  ///< Whose tables are among the arguments.
  std::vector<augmentation> augments_;
  std::vector<interval> asked_times_;
  std::vector<buffer> arguments_;
  std::vector<survey_result> surveys_;
  std::vector<sample_report> reports_;
  std::vector<placement> placements_;
  coverage coverage_;
};

class queued_call;

/// What a context's event calls keep, so that warm ones allocate nothing.
struct call_state {
  /// Every call on events starts here. It throws an error that a queued call's handles have missed.
  static call_state& start(dispatcher& dispatch, bool waits = true);

  job_call call;
  sample_list single;
  /// Those that may be unfinished, oldest first, and those that can be used again.
  std::vector<std::shared_ptr<queued_call>> queued;
  std::vector<std::shared_ptr<queued_call>> spare;
};

/// Starts a call that blocks, and plans it. It is valid until the context's next call.
job_call& planned_call(context& ctx, const call_request& request,
                       std::optional<dtype> fallback = {});

/// Has the backend apply the rules to every event. Throws the `data_error` of a fault.
event_tally check_events(dispatcher& dispatch, std::string_view call, events::sensor_size sensor,
                         const event_rules& rules, const events::view& events);

survey_result survey_events(dispatcher& dispatch, std::string_view call, const survey_operation& op,
                            const events::view& events);

}  // namespace densefold::detail

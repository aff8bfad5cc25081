// Calls and batches: each is planned as one job, which the backend runs.

#include "events/plan/call.hpp"

#include <algorithm>
#include <array>

#include "events/augment/draw.hpp"
#include "events/event_input.hpp"

namespace densefold::detail {
namespace {

void validate(const events::batch_options& batch, std::size_t num_samples) {
  if (num_samples == 0) fail<argument_error>(during("batch"), "there are no samples");
  const auto require_all = [&](const char* name, std::size_t size) {
    if (size == 0 || size == num_samples) return;
    fail<argument_error>(during("batch"), option(name), " has ", size,
                         " values; expected one for each of the ", num_samples, " samples");
  };
  require_all("start_us", batch.start_us.size());
  require_all("end_us", batch.end_us.size());
  require_all("transforms", batch.transforms.size());
  require_all("draws", batch.draws.size());
  if (batch.augment.has_steps() && !batch.draws.empty()) {
    fail<argument_error>(during("batch"), option("augment"), " and ", option("draws"),
                         " are both set; give one");
  }
}

bool has_draws(const events::batch_options* batch) {
  return batch != nullptr && (batch->augment.has_steps() || !batch->draws.empty());
}

bool has_own_settings(const events::batch_options* batch) {
  return has_draws(batch) ||
         (batch != nullptr &&
          !(batch->start_us.empty() && batch->end_us.empty() && batch->transforms.empty()));
}

}  // namespace

void sample_list::clear() {
  samples_.clear();
  parts_.clear();
}

sample& sample_list::add(std::string_view call, const events::view& events,
                         bool may_be_fractional) {
  const event_input checked(call, events,
                            may_be_fractional ? coordinates::fractional : coordinates::whole);
  const input& in = checked.get();
  samples_.push_back({in.events, static_cast<std::uint32_t>(parts_.size()),
                      static_cast<std::uint32_t>(in.parts.size())});
  parts_.insert(parts_.end(), in.parts.begin(), in.parts.end());
  return samples_.back();
}

template <class Action>
void job_call::naming_sample(std::size_t index, const Action& action) const {
  if (!is_batch_) return action();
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

void job_call::plan(dispatcher& dispatch, const call_request& request,
                    std::optional<dtype> fallback) {
  is_batch_ = request.batch != nullptr;
  if (is_batch_) validate(*request.batch, request.samples.size());
  augments_.clear();
  if (has_own_settings(request.batch)) {
    naming_sample(0, [&] { what_ = own_recipe(request, 0, fallback); });
  } else {
    what_ = prepared_recipe(request.what, fallback);
  }
  input_memory_ = request.samples[0].memory;
  samples_.clear();
  asked_times_.clear();
  transforms_.clear();
  for (std::size_t i = 0; i < request.samples.size(); ++i) {
    naming_sample(i, [&] { add_sample(request, i); });
  }

  job_ = what_.job(0);
  auto& job = std::get<job_operation>(job_);
  mark_augmented(request, job);
  const std::uint64_t length = find_length(dispatch);
  shape_ = what_.sample_shape(length);
  job.length = length;
  if (!is_batch_) return;
  const std::uint64_t num_samples = request.samples.size();
  if (request.batch->time_first) {
    job.is_time_first = true;
    shape_ = stacked(shape_[0], stacked(num_samples, shape_.without_first()));
  } else {
    shape_ = stacked(num_samples, shape_);
  }
}

recipe job_call::own_recipe(const call_request& request, std::size_t index,
                            std::optional<dtype> fallback) {
  events::representation own = request.what;
  const auto shared = shared_in(own);
  const events::batch_options& batch = *request.batch;
  if (!batch.start_us.empty()) shared.start_us = batch.start_us[index];
  if (!batch.end_us.empty()) shared.end_us = batch.end_us[index];
  if (!batch.transforms.empty()) shared.transform = batch.transforms[index];
  if (has_draws(&batch)) {
    if (shared.transform.input_size().width == 0) {
      validate(descriptor_of(own).name, shared.sensor);
      shared.transform = events::transform(shared.sensor);
    }
    const events::draw chosen = batch.draws.empty()
                                    ? batch.augment.draw_for(shared.transform, batch.seed, index)
                                    : batch.draws[index];
    augments_.push_back(lowered(chosen));
    shared.transform = with_moves_of(chosen, shared.transform);
  }
  return prepared_recipe(own, fallback);
}

void job_call::mark_augmented(const call_request& request, job_operation& job) {
  for (const auto& [perturbation, resampling] : augments_) {
    job.perturbs |= perturbation.changes_events();
    job.resamples |= resampling.moves_pixels();
    if (perturbation.time_scale != 1 && what_.outer_slicing().times().size > 0) {
      fail<argument_error>(during(what_.call), option("skew_time"),
                           " would move the events against the listed times; leave it out");
    }
  }
  if (!job.is_augmented()) return augments_.clear();
  if (job.is_hats() || std::ranges::any_of(request.samples, has_fractional_coordinates)) {
    fail<argument_error>(during(what_.call),
                         job.is_hats() ? "HATS takes" : "fractional coordinates take",
                         " no step of an ", option("augment"), " on events or on the tensor");
  }
}

void job_call::add_sample(const call_request& request, std::size_t index) {
  std::optional<recipe> changed;
  if (index > 0 && has_own_settings(request.batch)) {
    changed = own_recipe(request, index, {});
    const auto sizes_in = [](const recipe& each) {
      const auto [from, to] = std::pair(each.operation.sensor, each.operation.picture());
      return std::array{from.width, from.height, to.width, to.height};
    };
    if (const auto own = sizes_in(*changed), first = sizes_in(what_); own != first) {
      fail<argument_error>(during(what_.call), "its transform makes ", own[2], "x", own[3],
                           " from ", own[0], "x", own[1], ", but that of sample 0 makes ", first[2],
                           "x", first[3], " from ", first[0], "x", first[1]);
    }
  }
  const recipe& own = changed ? *changed : what_;
  const events::view& events = request.samples[index];
  sample& added = samples_.add(own.call, events, own.takes_fractions());
  const slicing& outer = own.outer_slicing();
  added.start_us = outer.start_us.value_or(no_time);
  added.end_us = outer.end_us.value_or(no_time);
  added.remap = own.operation.remap;
  added.off_is_negative = own.off_is_negative_in(events);
  if (transforms_.empty() ||
      &transform_tables::of(transforms_.back()) != &transform_tables::of(own.transform)) {
    transforms_.push_back(own.transform);
  }
  added.table = transforms_.size() - 1;
  asked_times_.push_back(index == 0 || changed ? outer.asked_times() : asked_times_[0]);
}

/// The most outputs that any sample has.
std::uint64_t job_call::find_length(dispatcher& dispatch) {
  const job_operation& job = std::get<job_operation>(job_);
  const std::span samples = samples_.samples();
  const bool needs_survey = job.outer().needs_survey();
  if (needs_survey) {
    surveys_.assign(samples.size(), {});
    const buffer results = to_write(surveys_.data(), samples.size() * sizeof(survey_result));
    dispatch.run(survey_operation{job.cells.rules}, {&results, 1}, samples_.get());
  }
  const std::uint64_t limit = dispatch.options().max_windows;
  std::uint64_t longest = 0;
  // Bins, and lists, are as many for every sample.
  const bool may_differ =
      job.outer().mode == slicing_mode::time_window || job.outer().mode == slicing_mode::count;
  for (std::size_t i = 0; i < (may_differ ? samples.size() : 1); ++i) {
    event_summary events{samples[i].events.count};
    if (needs_survey && events.count > 0) {
      const survey_result& found = surveys_[i];
      if (!is_valid_time(found.first_us) || !is_valid_time(found.latest_us)) {
        throw_on_bad_events(dispatch);
      } else {
        events = {events.count, found.first_us, found.latest_us};
      }
    }
    slice_rule rule = job.outer();
    rule.start_us = samples[i].start_us;
    rule.end_us = samples[i].end_us;
    if (job.perturbs) {
      events = time_scaler::of(augments_[i].perturbation.time_scale, rule, events)(events);
    }
    const std::uint64_t length =
        rule.divides_whole() ? rule.number
                             : plan_slices(rule, events, what_.outer_slicing().times()).size;
    if (length > limit) throw_on_bad_events(dispatch);
    naming_sample(i, [&] {
      check_window_count(what_.call, job.has_windows ? std::max(length, job.slices_each()) : length,
                         limit);
    });
    longest = std::max(longest, length);
  }
  return longest;
}

void job_call::set_arguments(const buffer& output, std::uint64_t length) {
  reports_.assign(samples_.samples().size(), {});
  placements_.resize(reports_.size() * length);
  const std::array fixed = what_.arguments(output, reports_, placements_);
  arguments_.assign(fixed.begin(), fixed.end());
  if (length > 0) {
    arguments_[job_operation::augments] =
        to_read(augments_.data(), augments_.size() * sizeof(augmentation));
  }
  for (const events::transform& each : transforms_) {
    arguments_.push_back(transform_tables::of(each).table_buffer());
  }
}

void job_call::throw_on_bad_events(dispatcher& dispatch) {
  set_arguments(to_write(nullptr, 0), 0);
  dispatch.run(what_.job(0), arguments_, samples_.get());
  for (std::size_t i = 0; i < reports_.size(); ++i) {
    if (!reports_[i].fault) continue;
    naming_sample(i, [&] {
      throw_fault(what_.call, what_.operation.sensor, what_.operation.rules, reports_[i].fault);
    });
  }
}

tensor job_call::allocate(context& ctx) {
  dispatcher& dispatch = dispatcher::of(ctx);
  const std::uint64_t size_bytes = shape_.num_elements() * size_of(what_.output_type());
  if (size_bytes > dispatch.options().max_output_bytes) throw_on_bad_events(dispatch);
  dispatch.admit_output(what_.call, size_bytes);
  return {ctx, shape_, what_.output_type(), what_.memory.value_or(input_memory_)};
}

void job_call::check(dispatcher& dispatch, const mutable_tensor_view& out) {
  if (out.shape != shape_) throw_on_bad_events(dispatch);
  check_output(what_.call, out, shape_, what_.output_type());
}

void job_call::run(dispatcher& dispatch, const mutable_tensor_view& out) {
  const job_operation& job = std::get<job_operation>(job_);
  check_cells_size(dispatch, what_.call, job);
  set_arguments(buffer_of(out), job.length);
  dispatch.run(job_, arguments_, samples_.get());
  conclude(dispatch.report());
}

std::shared_ptr<job_ticket> job_call::enqueue(dispatcher& dispatch,
                                              const mutable_tensor_view& out) {
  const job_operation& job = std::get<job_operation>(job_);
  check_cells_size(dispatch, what_.call, job);
  set_arguments(buffer_of(out), job.length);
  return dispatch.enqueue(job_, arguments_, samples_.get());
}

void job_call::conclude(report& total) {
  total.events = {};
  for (std::size_t i = 0; i < reports_.size(); ++i) {
    naming_sample(i, [&] { conclude_sample(i); });
    add_to(total.events, reports_[i].tally);
  }
  if (is_batch_) return;
  const std::size_t capacity = total.windows.capacity();
  list_windows(0, total.windows);
  if (total.windows.capacity() != capacity) ++total.costs.allocations;
}

void job_call::conclude_sample(std::size_t index) {
  auto& [fault, tally, events, length] = reports_[index];
  if (fault) throw_fault(what_.call, what_.operation.sensor, what_.operation.rules, fault);
  tally.saturated = what_.accept_saturation(tally.saturated);
  coverage_.reset();
  const std::uint64_t room = placements_.size() / reports_.size();
  for (const placement& each : std::span(placements_).subspan(index * room, length)) {
    coverage_.add(each);
  }
  coverage_.settle(events.count);
  tally.outside_windows = coverage_.num_uncovered();
  const std::uint64_t num_unused =
      tally.outside_windows + tally.outside_sensor + tally.time_dropped;
  if (events.count > 0 && num_unused >= events.count) {
    what_.require_shared_clock(asked_times_[index], {events.first_us, events.latest_us + 1});
  }
}

void job_call::list_windows(std::size_t index, std::vector<interval>& windows) const {
  const std::uint64_t length = reports_[index].length;
  const std::span outputs =
      std::span(placements_).subspan(index * (placements_.size() / reports_.size()), length);
  windows.resize(length == 0 ? 0 : what_.num_items(length));
  for (std::size_t k = 0; k < windows.size(); ++k)
    windows[k] = what_.place_of_item(outputs, k).keys;
}

void job_call::report_samples(std::string_view backend, std::vector<report>& reports) const {
  reports.resize(reports_.size());
  for (std::size_t i = 0; i < reports.size(); ++i) {
    reports[i].backend = backend;
    reports[i].costs = {};
    reports[i].events = reports_[i].tally;
    list_windows(i, reports[i].windows);
  }
}

event_tally check_events(dispatcher& dispatch, std::string_view call, events::sensor_size sensor,
                         const event_rules& rules, const events::view& events) {
  sample_list& single = dispatch.event_state<call_state>().single;
  single.clear();
  single.add(call, events, false);
  sample_report found;
  std::array<buffer, job_operation::first_table + 1> arguments;
  arguments[job_operation::reports] = to_write(&found, sizeof found);
  dispatch.run(job_operation{.cells = {.sensor = sensor, .rules = rules}, .bins = {.number = 1}},
               arguments, single.get());
  if (found.fault) throw_fault(call, sensor, rules, found.fault);
  return found.tally;
}

survey_result survey_events(dispatcher& dispatch, std::string_view call, const survey_operation& op,
                            const events::view& events) {
  sample_list& single = dispatch.event_state<call_state>().single;
  single.clear();
  single.add(call, events, false);
  survey_result found;
  const buffer result = to_write(&found, sizeof found);
  dispatch.run(op, {&result, 1}, single.get());
  return found;
}

job_call& planned_call(context& ctx, const call_request& request, std::optional<dtype> fallback) {
  dispatcher& dispatch = dispatcher::of(ctx);
  job_call& call = call_state::start(dispatch).call;
  call.plan(dispatch, request, fallback);
  return call;
}

namespace {

void run_call(context& ctx, job_call& call, const mutable_tensor_view& out,
              std::vector<report>* reports = nullptr) {
  call.run(dispatcher::of(ctx), out);
  if (reports != nullptr) call.report_samples(ctx.last_report().backend, *reports);
}

}  // namespace
}  // namespace densefold::detail

namespace densefold::events {

using namespace densefold::detail;

tensor compute(context& ctx, const view& events, const representation& what) {
  job_call& call = planned_call(ctx, {{&events, 1}, what});
  tensor out = call.allocate(ctx);
  run_call(ctx, call, out);
  return out;
}

void compute_into(context& ctx, const view& events, const representation& what,
                  const mutable_tensor_view& out) {
  job_call& call = planned_call(ctx, {{&events, 1}, what}, out.dtype);
  call.check(dispatcher::of(ctx), out);
  run_call(ctx, call, out);
}

extents shape_of(context& ctx, const view& events, const representation& what) {
  dispatcher& dispatch = dispatcher::of(ctx);
  job_call& call = call_state::start(dispatch, false).call;
  call.plan(dispatch, {{&events, 1}, what});
  return call.shape();
}

tensor batch(context& ctx, std::span<const view> samples, const representation& what,
             std::vector<report>* reports, const batch_options& options) {
  job_call& call = planned_call(ctx, {samples, what, &options});
  tensor out = call.allocate(ctx);
  run_call(ctx, call, out, reports);
  return out;
}

void batch_into(context& ctx, std::span<const view> samples, const representation& what,
                const mutable_tensor_view& out, std::vector<report>* reports,
                const batch_options& options) {
  job_call& call = planned_call(ctx, {samples, what, &options}, out.dtype);
  call.check(dispatcher::of(ctx), out);
  run_call(ctx, call, out, reports);
}

extents batch_shape(context& ctx, std::span<const view> samples, const representation& what,
                    const batch_options& options) {
  dispatcher& dispatch = dispatcher::of(ctx);
  job_call& call = call_state::start(dispatch, false).call;
  call.plan(dispatch, {samples, what, &options});
  return call.shape();
}

}  // namespace densefold::events

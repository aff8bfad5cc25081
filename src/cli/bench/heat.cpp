#include "cli/bench/heat.hpp"

#include <algorithm>
#include <list>
#include <new>
#include <numeric>

#include "base/errors.hpp"
#include "cli/bench/fresh_process.hpp"
#include "cli/bench/verdict.hpp"
#include "cli/messages.hpp"

namespace densefold::cli::bench {
namespace {

enum class run_step : std::uint8_t { start, turn, finish };

/// A contender's `timed_run`, here or in a fresh process. What it finds is added to `result`.
class heat_entry {
 public:
  heat_entry(const problem& task, const answer& expected, const contender& who,
             const schedule& plan, contender_result& result)
      : task_(task), expected_(expected), who_(who), plan_(plan), result_(result) {
    if (plan.is_overview) return;
    static_assert(std::is_trivially_copyable_v<measurement>);
    process_.emplace(std::as_writable_bytes(std::span(&found_, 1)),
                     [this](int step) { perform(static_cast<run_step>(step)); });
  }

  void take(run_step step) {
    if (!result_.has_times()) return;
    blaming(who_.backend.empty() ? "" : who_.backend + ": ", [&] {
      process_ ? process_->run(static_cast<int>(step)) : perform_or_drop_out(step);
      if (step == run_step::finish && result_.has_times()) record();
    });
  }

 private:
  void perform(run_step step) {
    switch (step) {
      case run_step::start:
        run_ = std::make_unique<timed_run>(task_, expected_, who_, plan_);
        return;
      case run_step::turn: run_->take_turn(); return;
      case run_step::finish: found_ = std::exchange(run_, nullptr)->finish(); return;
    }
  }

  void perform_or_drop_out(run_step step) {
    try {
      perform(step);
      if (found_.failures > 0) throw backend_error(found_.first_failure.str());
    } catch (const wrong_result&) {
      throw;
    } catch (const limit_error& limit) {
      drop_out(worded(limit.message()), true);
    } catch (const std::bad_alloc&) {
      drop_out("out of memory", true);
    } catch (const error& failed) {
      drop_out(worded(failed.message()), false);
    }
  }

  void drop_out(std::string why, bool lacked_room) {
    run_.reset();
    result_ = {{}, {}, std::move(why), lacked_room};
  }

  void record() {
    if (!plan_.is_rematch) {
      static_cast<measurement&>(result_) = found_;
    } else if (found_.failures > 0 && result_.failures == 0) {
      throw backend_error("a call failed in a rematch: " + found_.first_failure.str());
    }
    std::copy_n(found_.turn_medians.begin(), found_.num_turns, std::back_inserter(result_.turns));
  }

  const problem& task_;
  const answer& expected_;
  const contender& who_;
  const schedule& plan_;
  contender_result& result_;
  measurement found_;
  std::unique_ptr<timed_run> run_;
  std::optional<fresh_process> process_;
};

/// The indices of the contenders that lead or trail another, but not yet surely.
std::vector<std::size_t> due_for_rematch(const heat& so_far, const schedule& plan) {
  const std::vector<contender_result>& all = so_far.contenders;
  std::vector<std::size_t> due;
  for (std::size_t one = 0; one < all.size(); ++one) {
    bool is_due = false;
    for (std::size_t other = 0; other < all.size(); ++other) {
      const bool are_compared = !plan.is_overview || one == 0 || other == 0;
      is_due |= are_compared && needs_rematch(all[one].turns, all[other].turns);
    }
    if (is_due) due.push_back(one);
  }
  return due;
}

}  // namespace

heat run_heat(const problem& task, const answer& expected, std::span<const contender> contenders,
              const schedule& plan) {
  heat ran{task.size, task.input_bytes, expected.size_bytes(), expected.source,
           std::vector<contender_result>(contenders.size())};
  std::vector<std::size_t> due(contenders.size());
  std::iota(due.begin(), due.end(), 0);
  schedule current = plan;
  for (bool starts_last = false; !due.empty(); starts_last = !starts_last) {
    // Whoever allocates first may get better pages, so the order of starting alternates too.
    if (starts_last) std::ranges::reverse(due);
    std::list<heat_entry> entries;
    for (const std::size_t i : due) {
      entries.emplace_back(task, expected, contenders[i], current, ran.contenders[i]);
    }
    for (heat_entry& each : entries) each.take(run_step::start);
    for (std::size_t round = 0; round < turns_per_run; ++round) {
      for (heat_entry& each : entries) each.take(run_step::turn);
      entries.reverse();
    }
    for (heat_entry& each : entries) each.take(run_step::finish);
    due = due_for_rematch(ran, plan);
    current.is_rematch = true;
  }
  return ran;
}

}  // namespace densefold::cli::bench

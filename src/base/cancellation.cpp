#include "base/cancellation.hpp"

#include <utility>

namespace densefold::detail {
namespace {

constexpr std::chrono::milliseconds between_checks{50};

thread_local cancel_scope* own_scope = nullptr;
thread_local bool is_only_helping = false;

}  // namespace

cancel_scope::cancel_scope(std::function<void()> check)
    : check_(std::move(check)),
      outer_(std::exchange(own_scope, this)),
      next_check_(std::chrono::steady_clock::now() + between_checks) {}

cancel_scope::~cancel_scope() { own_scope = outer_; }

cancel_scope* cancel_scope::current() { return own_scope; }

void cancel_scope::help_with(cancel_scope* scope) {
  own_scope = scope;
  is_only_helping = true;
}

bool is_cancelled() noexcept {
  cancel_scope* const scope = own_scope;
  if (scope == nullptr) return false;
  if (scope->is_cancelled_) return true;
  if (is_only_helping || std::chrono::steady_clock::now() < scope->next_check_) return false;
  own_scope = nullptr;  // The check may make calls of its own.
  try {
    scope->check_();
  } catch (...) {
    scope->cause_ = std::current_exception();
    scope->is_cancelled_ = true;
  }
  own_scope = scope;
  scope->next_check_ = std::chrono::steady_clock::now() + between_checks;
  return scope->is_cancelled_;
}

void throw_if_cancelled() {
  if (is_cancelled()) std::rethrow_exception(own_scope->cause_);
}

}  // namespace densefold::detail

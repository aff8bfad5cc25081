#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string_view>

#include "densefold/error.hpp"

namespace densefold::test {

/// Whether `action` throws `Error`, with a message that has every one of `phrases`.
template <class Error>
::testing::AssertionResult fails_with(std::initializer_list<std::string_view> phrases,
                                      const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& thrown) {
    for (const std::string_view phrase : phrases) {
      if (std::string_view(thrown.what()).find(phrase) != std::string_view::npos) continue;
      return ::testing::AssertionFailure() << '"' << phrase << "\" is not in: " << thrown.what();
    }
    return ::testing::AssertionSuccess();
  } catch (const std::exception& thrown) {
    return ::testing::AssertionFailure() << "another kind of error: " << thrown.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace densefold::test

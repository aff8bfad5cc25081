#pragma once

#include <array>
#include <utility>

#include "densefold/events/table.hpp"

namespace densefold::detail {

struct stored_access {
  /// Takes over the memory that `all` is in.
  static events::stored adopt(std::array<storage, 4> parts, const events::view& all) {
    events::stored owner;
    owner.parts_ = std::move(parts);
    owner.view_ = all;
    return owner;
  }
};

}  // namespace densefold::detail

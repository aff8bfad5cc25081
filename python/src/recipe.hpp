#pragma once

#include <optional>

#include "densefold/context.hpp"
#include "densefold/events/options.hpp"
#include "densefold/events/stream.hpp"

namespace densefold::python {

/// A representation with its options, for code that works alike for all of them.
class recipe {
 public:
  virtual ~recipe() = default;

  virtual tensor compute(context& ctx, const events::view& events) const = 0;
  virtual void compute_into(context& ctx, const events::view& events,
                            const tensor_view& out) const = 0;
  virtual extents shape(context& ctx, const events::view& events) const = 0;
  virtual events::stream stream(const context& ctx) const = 0;

  // The options that every representation has.
  events::sensor_size sensor;
  events::convention convention = events::convention::densefold;
  std::optional<densefold::dtype> dtype;
  memory_kind memory = memory_kind::host;
  events::input_rules rules;
};

}  // namespace densefold::python

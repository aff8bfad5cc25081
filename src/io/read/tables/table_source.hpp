#pragma once

#include <functional>
#include <optional>

#include "densefold/error.hpp"
#include "io/read/block_source.hpp"
#include "io/read/tables/stored_values.hpp"

namespace densefold::detail {

/// The base of formats whose columns may hold any number, including ones that do not fit an event.
class table_source : public block_source {
 protected:
  using block_source::block_source;

  /// The unit comes from the first of these that tells it: the option, the type of `times`, its
  /// name, and the values. `sample(field)` gives the first values of a field.
  void choose_unit_and_polarities(const io::open_options& options, const stored_field& times,
                                  const std::function<column_sample(event_field)>& sample) {
    std::optional<io::time_unit> stated = options.time_unit ? options.time_unit : times.unit;
    if (!stated) stated = unit_by_name(file_, times.name);
    scale_ = stated ? time_scale{*stated} : time_scale{unit_by_value(file_, sample), true};
    polarities_ = polarity_code_of(sample(p_field));
  }

  /// Fills one column of `out`.
  [[nodiscard]] std::optional<bad_value> convert(event_field field, stored_values values,
                                                 event_block& out) {
    if (field == t_field) return convert_times(values, scale_, out.t);
    if (field == p_field) return convert_polarities(values, polarities_, out.p, outliers_);
    return convert_coordinates(values, field == x_field ? out.x : out.y, outliers_);
  }

  void add_running_warnings(std::vector<message>& warnings) const override {
    warn_of(outliers_, warnings);
  }

  time_scale scale_;
  polarity_code polarities_{};
  value_tally outliers_;
};

}  // namespace densefold::detail

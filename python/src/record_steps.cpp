// Runs the tonic drop-in's steps over records. A pass reads each record once, takes it through all
// the steps that were added, and writes it once.
//
// A step sees the events that the steps before it kept, with values as their fields would store
// them, and numbers its random draws by those events. So it makes no difference where a pass ends.
//
// The library also denoises, applies a refractory period and finds hot pixels, but its filters take
// integer times in order on a known sensor, and give back four columns. tonic's take any numbers in
// the array's own order, need no sensor, and keep each record whole. So they have their own code,
// here and in record_survey.cpp.

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <functional>
#include <vector>

#include "dispatch/operations/random.hpp"
#include "record_math.hpp"
#include "record_walk.hpp"

namespace densefold::python {
namespace {

using field_ranges = std::vector<std::pair<field_index, value_range>>;
using pixel_list = nb::ndarray<const std::int64_t, nb::shape<-1, 2>, nb::c_contig, nb::device::cpu>;

/// Keeps the events for which `is_kept(i, cell)` holds, where `cell` is that of event i's pixel.
template <class T, class IsKept>
void keep_by_cell(record_block& block, pixel_table<T>& table, IsKept is_kept) {
  const event_cells found(block, table);
  if (found.are_in_array) {
    block.keep_if([&found, is_kept, cells = table.cells()](std::size_t i) {
      return is_kept(i, cells[found.indices[i]]);
    });
  } else {
    block.keep_if([&](std::size_t i) { return is_kept(i, table.at(found.x[i], found.y[i])); });
  }
}

/// Steps for one run over one sample. `fit` must follow each step that computes new values.
class record_pass {
 public:
  explicit record_pass(const record_layout& layout) : layout_(layout) {}

  /// Multiplies and adds, in doubles.
  void scale(field_index field, double factor, double offset) {
    steps_.emplace_back([=](record_block& block) {
      const double reach = std::abs(factor) * small_integer + std::abs(offset);
      block.change(field, [&](auto values) {
        recompute(values, reach,
                  [factor, offset](std::size_t, double value) { return value * factor + offset; });
      });
    });
  }

  /// The same in integers, for an integer field.
  void scale_exactly(field_index field, std::int64_t factor, std::int64_t offset) {
    steps_.emplace_back([=](record_block& block) {
      block.change(field, [factor, offset]<class Value>(std::span<Value> values) {
        if constexpr (std::is_integral_v<Value>) {
          for (Value& value : values) {
            Value result = 0;
            if (__builtin_mul_overflow(value, factor, &result) ||
                __builtin_add_overflow(result, offset, &result)) [[unlikely]] {
              result = truncated(static_cast<double>(value) * factor + offset);
            }
            value = result;
          }
        }
      });
    });
  }

  /// Adds `first` u + `second` v, where u and v are standard normal deviates that depend only on
  /// the key and on the event's number. Two fields with one key thus get correlated noise.
  void add_noise(field_index field, std::uint64_t key, double first, double second) {
    has_state_ = true;
    const double u = first * deviate_unit, v = second * deviate_unit;
    // Each sum is of two deviates, and no deviate reaches 4.
    const double reach = small_integer + (std::abs(u) + std::abs(v)) * 2 * 4;
    steps_.emplace_back([=, seen = std::uint64_t{0}](record_block& block) mutable {
      const auto sums = [&](std::uint64_t which) {
        return normal_sums(detail::random_bits(key, which), seen, block.size());
      };
      block.change(field, [&](auto values) {
        if (u == 0 || v == 0) {
          const normal_sums only = sums(u == 0 ? 1 : 0);
          recompute(values, reach, [a = only.data(), weight = u + v](std::size_t i, double value) {
            return value + weight * a[i];
          });
        } else {
          const normal_sums of_u = sums(0), of_v = sums(1);
          recompute(values, reach,
                    [a = of_u.data(), b = of_v.data(), u = u, v = v](std::size_t i, double value) {
                      return value + (u * a[i] + v * b[i]);
                    });
        }
      });
      seen += block.size();
    });
  }

  /// Makes the values of `fields` what their types would store, and drops the events that are
  /// outside a range in `kept`. A time that is too large or too small is held at the type's limit,
  /// and other integers wrap around. Integers are tested before that, so an unsigned -1 is below 0.
  void fit(const std::vector<field_index>& fields, const field_ranges& kept) {
    steps_.emplace_back([=, this](record_block& block) {
      for (const field_index field : fields) round_floats(block, field);
      const record_block::flag_list is_kept = within(block, kept);
      for (const field_index field : fields) narrow_integers(block, field);
      block.keep(is_kept);
    });
  }

  /// Keeps or drops the events whose fields are all within their ranges.
  void select(const field_ranges& ranges, bool keeps_inside) {
    steps_.emplace_back([=](record_block& block) {
      record_block::flag_list is_kept = within(block, ranges);
      if (!keeps_inside) {
        for (std::uint8_t& flag : is_kept) flag ^= 1;
      }
      block.keep(is_kept);
    });
  }

  /// Drops exactly `count` of the `total` events, each such set with the same odds.
  void drop_at_random(std::uint64_t key, std::uint64_t count, std::uint64_t total) {
    has_state_ = true;
    if (count > total) detail::fail<argument_error>("cannot drop ", count, " of ", total);
    // Pick the dropped events or the kept ones, whichever are fewer, so that few picks repeat.
    const std::uint8_t picked = count > total / 2 ? 1 : 0;
    std::vector<std::uint8_t> flags(total, picked ^ 1);
    {
      const gil_released released(has_many_events(total));
      std::uint8_t* const first = flags.data();
      for (std::uint64_t left = picked == 1 ? total - count : count, draw = 0; left > 0; ++draw) {
        const std::uint64_t index = detail::random_below(detail::random_bits(key, draw), total);
        left -= std::exchange(first[index], picked) != picked;
      }
    }
    steps_.emplace_back(
        [is_kept = std::move(flags), seen = std::size_t{0}](record_block& block) mutable {
          const std::size_t first = std::exchange(seen, seen + block.size());
          if (seen > is_kept.size()) detail::fail<argument_error>("the total is too small");
          block.keep(std::span(is_kept).subspan(first));
        });
  }

  /// ON becomes `off`, and everything else 1.
  void flip_polarity(int off) {
    steps_.emplace_back([=](record_block& block) {
      block.change(field_p, [off](auto values) {
        for (auto& value : values) value = 1 + (value > 0) * (off - 1);
      });
    });
  }

  /// A coordinate with a fraction is at none of the pixels.
  void drop_pixels(const pixel_list& pixels, const pixel_bounds& bounds) {
    pixel_table<std::uint8_t> listed(bounds, 0);
    for (std::size_t i = 0; i < pixels.shape(0); ++i) listed.at(pixels(i, 0), pixels(i, 1)) = 1;
    steps_.emplace_back([table = std::move(listed)](record_block& block) mutable {
      const event_cells found(block, table);
      if (table.has_array() && !is_float(block.type_of(field_x)) &&
          !is_float(block.type_of(field_y))) {
        return block.keep_if([&found, cells = table.cells()](std::size_t i) {
          return cells[found.indices[i]] == 0;
        });
      }
      const auto x = block.as_doubles(field_x), y = block.as_doubles(field_y);
      block.keep_if([&](std::size_t i) {
        return table.get(found.x[i], found.y[i]) == 0 || x[i] != found.x[i] || y[i] != found.y[i];
      });
    });
  }

  /// Keeps every `period`th event of each pixel.
  void decimate(std::int64_t period, const pixel_bounds& bounds) {
    has_state_ = true;
    steps_.emplace_back(
        [=, counts = pixel_table<std::int64_t>(bounds, 0)](record_block& block) mutable {
          keep_by_cell(block, counts, [period](std::size_t, std::int64_t& count) {
            const bool is_due = count + 1 >= period;
            count = (count + 1) * !is_due;
            return is_due;
          });
        });
  }

  /// Keeps an event if the one before it in the array at its pixel is more than `period` older, or
  /// if there is none and its time is above 0.
  void refractory_period(double period, const pixel_bounds& bounds) {
    has_state_ = true;
    steps_.emplace_back([=, table = pixel_table(bounds, -period)](record_block& block) mutable {
      keep_by_cell(block, table,
                   [period, t = block.as_doubles(field_t)](std::size_t i, double& latest) {
                     return t[i] - std::exchange(latest, t[i]) > period;
                   });
    });
  }

  /// Keeps an event if, at one of the four pixels beside it and within the bounds, the one before
  /// it in the array is less than `period` older. Every pixel starts as if it had fired at time 0.
  void denoise(double period, const pixel_bounds& bounds) {
    has_state_ = true;
    steps_.emplace_back([=, latest =
                                pixel_table(bounds, 0.0, -HUGE_VAL)](record_block& block) mutable {
      const event_cells found(block, latest);
      const std::span t = block.as_doubles(field_t);
      if (found.are_in_array) {
        const auto stride = static_cast<std::ptrdiff_t>(latest.row_stride());
        return block.keep_if([&found, t, period, stride, cells = latest.cells()](std::size_t i) {
          double* const cell = cells + found.indices[i];
          const double nearby =
              std::max(std::max(cell[-1], cell[1]), std::max(cell[-stride], cell[stride]));
          const double time = *cell = t[i];
          return nearby + period > time;
        });
      }
      block.keep_if([&](std::size_t i) {
        const std::uint64_t x = found.x[i], y = found.y[i];  // Unsigned, so that nothing overflows.
        latest.at(x, y) = t[i];
        const double nearby = std::max({latest.get(x - 1, y), latest.get(x + 1, y),
                                        latest.get(x, y - 1), latest.get(x, y + 1)});
        return nearby + period > t[i];
      });
    });
  }

  /// Returns how many records it wrote to `output`, which may be `input`.
  std::size_t run(engine& owner, nb::handle input, nb::handle output) {
    const borrowed_records source_loan(input, layout_, borrowed_records::input);
    const borrowed_records target_loan(output, layout_, borrowed_records::output);
    const record_span source = source_loan.span(), target = target_loan.span();
    if (target.size < source.size || target.record_bytes != source.record_bytes) {
      detail::fail<argument_error>("the output has no room for the records");
    }
    const interruptible released(has_many_events(source.size));
    const auto run_part = [&](std::size_t begin, std::size_t end) {
      std::size_t written = begin;
      for_each_block(source.part(begin, end), layout_, [&](record_block& block) {
        for (const auto& step : steps_) step(block);
        block.write(target.at(written));
        written += block.size();
      });
      return target.part(begin, written);
    };
    // Each part was written from its own start, so close the gaps between them.
    std::size_t count = 0;
    for (const record_span& kept : map_parts(owner, source.size, !has_state_, run_part)) {
      if (kept.data != target.at(count)) {
        std::memmove(target.at(count), kept.data, kept.size * kept.record_bytes);
      }
      count += kept.size;
    }
    return count;
  }

  bool has_time_overflow() const { return has_time_overflow_; }

 private:
  static record_block::flag_list within(record_block& block, const field_ranges& ranges) {
    record_block::flag_list flags;
    flags.fill(1);
    for (const auto& each : ranges) {
      block.read(each.first, [&](auto values) { flag_within(values, each.second, flags); });
    }
    return flags;
  }

  static void round_floats(record_block& block, field_index field) {
    if (block.type_of(field) != dtype::float32) return;
    block.change(field, []<class Value>(std::span<Value> values) {
      if constexpr (std::is_floating_point_v<Value>) {
        for (Value& value : values) value = static_cast<float>(value);
      }
    });
  }

  void narrow_integers(record_block& block, field_index field) {
    with_field_type(block.type_of(field), [&]<class Stored>(Stored) {
      block.change(field, [&]<class Value>(std::span<Value> values) {
        if constexpr (std::is_integral_v<Stored> && std::is_integral_v<Value>) {
          // The ends of int64_t stand for all that is beyond them.
          using limits = std::numeric_limits<Stored>;
          constexpr auto low = std::max<Value>(limits::min(), INT64_MIN + 1);
          constexpr Value high = std::min<std::uint64_t>(limits::max(), INT64_MAX - 1);
          if (all_within(values, std::max(low, INT64_MIN / 2), std::min(high, INT64_MAX / 2))) {
            return;
          }
          for (Value& value : values) {
            const Value fitted =
                field == field_t ? std::clamp(value, low, high) : +static_cast<Stored>(value);
            if (field == field_t && fitted != value) has_time_overflow_ = true;
            value = fitted;
          }
        }
      });
    });
  }

  record_layout layout_;
  std::vector<std::function<void(record_block&)>> steps_;
  bool has_state_ = false;  ///< A step depends on the events before, so one thread takes them all.
  std::atomic<bool> has_time_overflow_ = false;
};

/// Uninitialised bytes in the library's memory, which is reused sooner than NumPy's is.
nb::object empty_bytes(engine& self, std::int64_t size) {
  return to_python(tensor(self.ctx, {size}, dtype::uint8), self.device);
}

}  // namespace

void bind_record_steps(nb::module_& module) {
  using namespace nb::literals;
  using named_field = std::optional<std::pair<std::size_t, std::string>>;
  nb::enum_<field_index>(module, "RecordField")
      .value("t", field_t)
      .value("x", field_x)
      .value("y", field_y)
      .value("p", field_p);
  nb::class_<record_layout>(module, "RecordLayout")
      .def(
          "__init__",
          [](record_layout* self, const std::array<named_field, 4>& fields) {
            record_layout layout;
            for (std::size_t i = 0; i < fields.size(); ++i) {
              if (const named_field& each = fields[i]) {
                layout.fields[i] = {each->first, parse_dtype(each->second)};
              }
            }
            new (self) record_layout(layout);
          },
          "fields"_a, "The offset and the type's name of t, x, y and p.");
  nb::class_<record_pass>(module, "RecordPass")
      .def(nb::init<const record_layout&>(), "layout"_a)
      .def("scale", &record_pass::scale, "field"_a, "factor"_a, "offset"_a)
      .def("scale_exactly", &record_pass::scale_exactly, "field"_a, "factor"_a, "offset"_a)
      .def("add_noise", &record_pass::add_noise, "field"_a, "key"_a, "first"_a, "second"_a)
      .def("fit", &record_pass::fit, "fields"_a, "kept"_a)
      .def("select", &record_pass::select, "ranges"_a, "keeps_inside"_a)
      .def("drop_at_random", &record_pass::drop_at_random, "key"_a, "count"_a, "total"_a)
      .def("flip_polarity", &record_pass::flip_polarity, "off"_a)
      .def("drop_pixels", &record_pass::drop_pixels, "pixels"_a, "bounds"_a)
      .def("decimate", &record_pass::decimate, "period"_a, "bounds"_a)
      .def("refractory_period", &record_pass::refractory_period, "period"_a, "bounds"_a)
      .def("denoise", &record_pass::denoise, "period"_a, "bounds"_a)
      .def("run", &record_pass::run, "engine"_a, "input"_a, "output"_a)
      .def_prop_ro("has_time_overflow", &record_pass::has_time_overflow);
  module.def("empty_bytes", &empty_bytes, "engine"_a, "size"_a);
}

}  // namespace densefold::python

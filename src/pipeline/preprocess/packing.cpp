// Jobs, tasks and outcomes between processes: arrays in CBOR, whose strings may be any bytes, as
// those of a path may.

#include "base/errors.hpp"
#include "pipeline/preprocess/options_json.hpp"

namespace densefold::preprocess {
namespace {

class parcel {
 public:
  template <class... Parts>
  static std::string of(const Parts&... parts) {
    const std::vector<std::uint8_t> bytes = json::to_cbor(json::array({version(), parts...}));
    return {bytes.begin(), bytes.end()};
  }

  explicit parcel(std::string_view bytes) : parts_(json::from_cbor(bytes)) {
    std::string senders;
    take(senders);
    if (senders == version()) return;
    detail::fail<argument_error>("the job is from densefold ", senders, ", but this is ",
                                 version());
  }

  template <class... Parts>
  void take(Parts&... parts) {
    ((parts = parts_.at(next_++).get<Parts>()), ...);
  }

 private:
  json parts_;
  std::size_t next_ = 0;
};

}  // namespace

std::string pack(const job& whole) {
  return parcel::of(to_parameters(whole, whole.tensor.options),
                    std::vector<std::string>(whole.inputs.begin(), whole.inputs.end()),
                    whole.output.native(), whole.match, whole.times_pattern, whole.map_pattern,
                    whole.mask_path, whole.overwrites, whole.is_dry_run,
                    whole.max_output_bytes.value_or(0), whole.stall_timeout.count());
}

job unpack_job(std::string_view bytes) {
  job whole;
  json parameters;
  std::vector<std::string> inputs;
  std::string output;
  std::uint64_t max_output_bytes = 0;
  std::int64_t stall_timeout_us = 0;
  parcel(bytes).take(parameters, inputs, output, whole.match, whole.times_pattern,
                     whole.map_pattern, whole.mask_path, whole.overwrites, whole.is_dry_run,
                     max_output_bytes, stall_timeout_us);
  if (max_output_bytes != 0) whole.max_output_bytes = max_output_bytes;
  whole.stall_timeout = std::chrono::microseconds(stall_timeout_us);
  take_parameters(parameters, whole);
  whole.inputs.assign(inputs.begin(), inputs.end());
  whole.output = output;
  return whole;
}

std::string pack(const task& part) {
  return parcel::of(part.input.native(), part.name, part.output_root.native(), part.times.native(),
                    part.map.native(), part.input_bytes, part.is_in_labelled_split);
}

task unpack_task(std::string_view bytes) {
  std::string input, name, output_root, times, map;
  std::uint64_t input_bytes = 0;
  bool is_in_labelled_split = false;
  parcel(bytes).take(input, name, output_root, times, map, input_bytes, is_in_labelled_split);
  return {input, name, output_root, times, map, input_bytes, is_in_labelled_split};
}

std::string pack(const outcome& done) {
  return parcel::of(pack(done.task), done.output.native(), done.status, done.reason, done.warnings,
                    done.shape, done.dtype, done.output_bytes, done.num_events);
}

outcome unpack_outcome(std::string_view bytes) {
  outcome done;
  std::string part, output;
  parcel(bytes).take(part, output, done.status, done.reason, done.warnings, done.shape, done.dtype,
                     done.output_bytes, done.num_events);
  done.task = unpack_task(part);
  done.output = output;
  return done;
}

}  // namespace densefold::preprocess

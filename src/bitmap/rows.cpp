// The fold of a request whose rows are separate bitmaps.

#include "densefold/bitmap/rows.hpp"

#include <algorithm>

#include "bitmap/checks.hpp"
#include "bitmap/planning.hpp"

namespace densefold::bitmap {

using namespace densefold::detail;

namespace {

/// One call on separate rows, from its checks to its hit.
class rows_call {
 public:
  rows_call(context& ctx, const char* call, const shape& request)
      : ctx_(ctx),
        dispatcher_(dispatcher::start_call(ctx)),
        call_(call),
        request_(request),
        num_rows_(checked_num_rows(call, request)) {
    if (request.layout != layout::rows) {
      fail<argument_error>(during(call), "separate rows need a shape whose layout is layout::rows");
    }
    checked_num_bits(call, request.num_chunks, num_rows_, request.layout);
  }

  template <class View>
  void require_rows(const char* name, std::span<const View> rows) const {
    if (rows.size() != num_rows_) {
      fail<argument_error>(during(call_), name, " has ", rows.size(), " rows; expected ", num_rows_,
                           ", one for each rank of each group");
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const bool has_address = rows[i].data() != nullptr || rows[i].size() == 0;
      if (rows[i].size() == request_.num_chunks && has_address) continue;
      require_size(call_, concat("row ", i, " of ", name).c_str(), rows[i], request_.num_chunks);
    }
  }

  std::vector<bits> new_rows(memory_kind memory) const {
    // Count each row's `bits` object too, or there would be no limit to the number of short rows.
    const std::uint64_t row_bytes = bytes_for(request_.num_chunks) + sizeof(bits);
    dispatcher_.admit_output(call_, std::min(num_rows_, UINT64_MAX / row_bytes) * row_bytes);
    dispatcher_.report().costs.allocations += num_rows_;
    std::vector<bits> rows(num_rows_);
    for (bits& row : rows) row = bits::uninitialized(ctx_, request_.num_chunks, memory);
    return rows;
  }

  std::uint64_t run(fold_steps steps, std::span<const view> found,
                    std::span<const mutable_view> outputs, std::uint64_t hit = 0) const {
    const std::size_t num_arguments = fold_operation::output + outputs.size();
    buffer* const arguments = dispatcher_.plan_scratch().reserve<buffer>(
        num_arguments + found.size(), dispatcher_.report().costs);
    const std::span written(arguments + fold_operation::output, outputs.size());
    const std::span parts(arguments + num_arguments, found.size());
    const auto list_outputs = [&] {
      std::ranges::transform(outputs, written.begin(), [](auto& row) { return to_write(row); });
    };

    std::ranges::copy(arguments_for(request_, {}), arguments);
    std::ranges::transform(found, parts.begin(), [](auto& row) { return to_read(row); });
    list_outputs();
    if (!std::ranges::is_sorted(written, {}, &buffer::data)) {
      std::ranges::sort(written, {}, &buffer::data);
      require_no_overlap(written, parts);
      list_outputs();
    } else {
      require_no_overlap(written, parts);
    }

    fold_operation op = describe(request_, steps, hit);
    op.separate_rows = true;
    return dispatcher_.run(op, {arguments, num_arguments}, {parts}).hit;
  }

 private:
  /// The outputs are in order of address.
  void require_no_overlap(buffers outputs, buffers inputs) const {
    const auto bytes_of = [](const buffer& row) { return bytes_view{row.data, row.size_bytes}; };
    const auto end_of = [](const buffer& row) { return address_of(row.data) + row.size_bytes; };
    for (std::size_t i = 1; i < outputs.size(); ++i) {
      require_apart(call_, "one row of the output", bytes_of(outputs[i]), "another",
                    bytes_of(outputs[i - 1]));
    }
    for (const buffer& row : inputs) {
      if (end_of(row) <= address_of(outputs.front().data)) continue;
      if (address_of(row.data) >= end_of(outputs.back())) continue;
      const auto nearest = std::ranges::upper_bound(outputs, address_of(row.data), {}, end_of);
      require_apart(call_, "the output", bytes_of(*nearest), "found", bytes_of(row));
    }
  }

  context& ctx_;
  dispatcher& dispatcher_;
  const char* call_;
  const shape& request_;
  std::uint64_t num_rows_;
};

std::vector<mutable_view> views_of(std::vector<bits>& rows) { return {rows.begin(), rows.end()}; }

}  // namespace

rows_result fold_unfold(context& ctx, std::span<const view> found, const shape& request,
                        std::optional<memory_kind> memory) {
  const rows_call call(ctx, "fold_unfold", request);
  call.require_rows("found", found);
  std::vector<bits> retained = call.new_rows(memory.value_or(found.front().memory()));
  return {call.run(fold_steps::both, found, views_of(retained)), std::move(retained)};
}

std::uint64_t fold_unfold_into(context& ctx, std::span<const view> found, const shape& request,
                               std::span<const mutable_view> retained) {
  const rows_call call(ctx, "fold_unfold", request);
  call.require_rows("found", found);
  call.require_rows("retained", retained);
  return call.run(fold_steps::both, found, retained);
}

bits fold(context& ctx, std::span<const view> found, const shape& request,
          std::optional<memory_kind> memory) {
  const rows_call call(ctx, "fold", request);
  call.require_rows("found", found);
  bits servable =
      new_output(ctx, "fold", request.num_chunks, memory.value_or(found.front().memory()));
  call.run(fold_steps::fold, found, std::array<mutable_view, 1>{servable});
  return servable;
}

std::uint64_t fold_into(context& ctx, std::span<const view> found, const shape& request,
                        const mutable_view& servable) {
  const rows_call call(ctx, "fold", request);
  call.require_rows("found", found);
  require_size("fold", "servable", servable, request.num_chunks);
  return call.run(fold_steps::fold, found, {&servable, 1});
}

std::vector<bits> unfold_rows(context& ctx, std::uint64_t hit, const shape& request,
                              memory_kind memory) {
  const rows_call call(ctx, "unfold", request);
  std::vector<bits> retained = call.new_rows(memory);
  call.run(fold_steps::unfold, {}, views_of(retained), hit);
  return retained;
}

void unfold_into(context& ctx, std::uint64_t hit, const shape& request,
                 std::span<const mutable_view> retained) {
  const rows_call call(ctx, "unfold", request);
  call.require_rows("retained", retained);
  call.run(fold_steps::unfold, {}, retained, hit);
}

}  // namespace densefold::bitmap

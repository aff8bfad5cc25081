#include "pipeline/preprocess/task_run.hpp"

#include "base/errors.hpp"
#include "base/thread_pool.hpp"
#include "pipeline/limits.hpp"
#include "pipeline/preprocess/layout.hpp"
#include "pipeline/preprocess/presets.hpp"
#include "pipeline/preprocess/record.hpp"
#include "pipeline/preprocess/staging.hpp"
#include "pipeline/preprocess/tensor_writer.hpp"

namespace densefold::preprocess {
namespace {

namespace fs = std::filesystem;

struct task_run {
  std::optional<outcome> attempt() const {
    outcome done{part};
    try {
      if (!make(done)) return std::nullopt;
    } catch (const cancelled_error&) {
      throw;
    } catch (const fs::filesystem_error& failure) {
      return failed(
          detail::concat("cannot use ", failure.path1().string(), ": ", failure.code().message()));
    } catch (const std::runtime_error& failure) {
      return failed(failure.what());
    } catch (const std::bad_alloc&) {
      return failed("out of memory");
    }
    return done;
  }

  outcome failed(std::string reason) const { return {part, status::failed, std::move(reason)}; }

  bool make(outcome& done) const {
    if (fs::is_other(part.input)) detail::fail<io_error>("it is a pipe or a device, not a file");
    // Starting threads would take longer than a small file does.
    constexpr std::uint64_t small_file_bytes = 1 << 16;
    io::open_options reading = whole.reading;
    reading.threads =
        part.input_bytes < small_file_bytes ? 1 : detail::thread_count(ctx.options().threads);
    io::reader file(part.input, reading);
    const plan wanted = plan_for(whole, part, file, ctx.options().max_windows);
    if (const fs::path folder = part.output_root / part.name;
        is_rvt(whole.preset) && wanted.labels.empty() &&
        fs::exists(folder / layout::rvt_labels_folder)) {
      detail::fail<io_error>(folder.string(), " was made with labels, and there are now none to ",
                             "keep; remove it, or choose another output");
    }
    if (!wanted.why_left_out.empty()) {
      done = {part, status::left_out, wanted.why_left_out};
      return true;
    }
    done.output = wanted.tensors_in(part.output_root / part.name) / wanted.data_name;
    refuse_to_replace_inputs(done.output.parent_path());
    const record origin(whole, part, wanted);
    done.status = status::skipped;
    staging stage(part);
    // Only a job with something to write, or to clear away, needs to be able to write.
    if ((whole.is_dry_run || !stage.is_there()) && origin.is_finished(done)) return true;
    if (!whole.is_dry_run) {
      if (!stage.try_lock()) return false;
      if (origin.is_finished(done)) return true;
    }
    done.warnings = wanted.warnings;
    done.status = whole.is_dry_run ? status::planned : status::written;
    tensor_writer tensors(ctx, wanted, file, reading.threads,
                          detail::output_limit(whole.max_output_bytes, part.input_bytes),
                          on_progress);
    whole.is_dry_run ? tensors.rehearse(done) : write(tensors, wanted, origin, stage, done);
    return true;
  }

  void refuse_to_replace_inputs(const fs::path& folder) const {
    for (const fs::path& input : {part.input, part.times, part.map, fs::path(whole.mask_path)}) {
      std::error_code absent;
      if (!fs::equivalent(fs::canonical(input, absent).parent_path(), folder, absent)) continue;
      detail::fail<io_error>("its results would replace ", folder.string(), ", which holds ",
                             input.filename().string(), "; choose another output");
    }
  }

  void write(tensor_writer& tensors, const plan& wanted, const record& origin, staging& stage,
             outcome& done) const try {
    const fs::path folder = wanted.tensors_in(stage.folder());
    fs::create_directories(folder);
    tensors.write(folder / wanted.data_name, whole.container, done);
    small_files beside = wanted.beside_tensors;
    beside[layout::timestamps] = npy_of(tensors.ends_us());
    if (!is_rvt(whole.preset)) beside[layout::windows] = npy_of(tensors.edges(), {2});
    write_files(folder, beside);
    write_files(stage.folder() / layout::rvt_labels_folder, wanted.labels);
    origin.write(folder, done);

    std::vector<fs::path> parts{wanted.subfolder};
    if (!wanted.labels.empty()) parts.insert(parts.begin(), layout::rvt_labels_folder);
    // Where locks do not reach from one machine to another, a second job may have done the same.
    outcome theirs = done;
    try {
      if (!origin.is_finished(theirs)) stage.publish(parts);
    } catch (const fs::filesystem_error&) {
      if (!origin.is_finished(theirs)) throw;
    }
  } catch (const io_error& failure) {
    throw io_error(stage.in_final_names(failure.what()));
  }

  const context& ctx;
  const job& whole;
  const task& part;
  const progress_callback& on_progress;
};

}  // namespace

std::optional<outcome> attempt(const context& ctx, const job& whole, const task& part,
                               const progress_callback& on_progress) {
  return task_run{ctx, whole, part, on_progress}.attempt();
}

}  // namespace densefold::preprocess

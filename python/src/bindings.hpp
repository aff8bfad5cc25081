#pragma once

#include <nanobind/nanobind.h>

namespace densefold::python {

namespace nb = nanobind;

/// Raises densefold's exceptions as the classes of densefold/_errors.py.
void translate_errors();

/// `Bitmap` and the folds of densefold.lmcache.
void bind_lmcache(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_arrow(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_options(nb::module_& module);
void bind_engine(nb::module_& module);
void bind_prompts(nb::module_& module);
void bind_packing(nb::module_& module);
void bind_index(nb::module_& module);
void bind_replay(nb::module_& module);
void bind_filters(nb::module_& module);
void bind_augment(nb::module_& module);
void bind_record_steps(nb::module_& module);
void bind_record_survey(nb::module_& module);
void bind_record_sort(nb::module_& module);
void bind_pushed_stream(nb::module_& module);
void bind_files(nb::module_& module);
void bind_pictures(nb::module_& module);
void bind_preprocess(nb::module_& module);

}  // namespace densefold::python

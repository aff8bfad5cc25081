#include <nanobind/stl/string_view.h>

#include "bindings.hpp"
#include "densefold/context.hpp"

NB_MODULE(_core, module) {
  using namespace densefold::python;
  module.doc() = "The compiled part of densefold. Nothing here is public.";
  module.def("version", &densefold::version);
  nanobind::set_leak_warnings(false);  // What daemon threads hold at exit is no leak.
  translate_errors();
  bind_lmcache(module);
  bind_arrays(module);
  bind_arrow(module);
  bind_dlpack(module);
  bind_options(module);
  bind_engine(module);
  bind_prompts(module);
  bind_packing(module);
  bind_index(module);
  bind_replay(module);
  bind_filters(module);
  bind_augment(module);
  bind_record_steps(module);
  bind_record_survey(module);
  bind_record_sort(module);
  bind_pushed_stream(module);
  bind_files(module);
  bind_pictures(module);
  bind_preprocess(module);
}

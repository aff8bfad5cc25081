# `folder` holds the package. The rest are pytest's arguments.
function(add_python_test name folder)
  add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND ${Python_EXECUTABLE} -m pytest ${ARGN})
  # They take long, so they start first. PyTorch's threads would spin beside the other tests.
  set_tests_properties(${name} PROPERTIES COST 100
    ENVIRONMENT "OMP_NUM_THREADS=1;PYTHONPATH=${folder};DENSEFOLD_BUILD_DIR=${PROJECT_BINARY_DIR}")
endfunction()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
add_python_test(python ${PROJECT_BINARY_DIR}/python --ignore-glob=test_emulated_*)

# The same bindings, linked with the emulator in place of the CUDA runtime.
if(DENSEFOLD_HAS_CUDA AND TARGET densefold_emulated)
  add_library(densefold_python_emulated MODULE emulated_gpu.cpp $<TARGET_OBJECTS:densefold_python>)
  add_dependencies(densefold_python_emulated densefold_io)
  target_link_libraries(densefold_python_emulated PRIVATE
    nanobind-static $<TARGET_FILE:densefold_io> densefold_emulated Python::Module)
  find_package(PNG REQUIRED)
  target_link_libraries(densefold_python_emulated PRIVATE ${densefold_io_libraries})
  set_target_properties(densefold_python_emulated PROPERTIES PREFIX "")
  densefold_python_package(densefold_python_emulated ${CMAKE_CURRENT_BINARY_DIR})
  add_python_test(python_emulated_cuda ${CMAKE_CURRENT_BINARY_DIR}
    test_emulated_cuda.py test_emulated_dlpack.py test_emulated_queue.py test_emulated_managed.py
    test_emulated_torch.py)
endif()

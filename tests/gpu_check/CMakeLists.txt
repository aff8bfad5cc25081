# What scripts/gpu-check has built, and the Python that it is to pack the module for.

find_package(Python REQUIRED COMPONENTS Interpreter)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/python ${Python_EXECUTABLE})

add_custom_target(gpu_check_bundle)
add_dependencies(gpu_check_bundle conformance_test cuda_test densefold_cli densefold_python)

add_custom_target(gpu_check_rehearse)
add_dependencies(gpu_check_rehearse gpu_check_bundle densefold_python_emulated)

# Links `program` again, with the emulator in place of the CUDA runtime. The rest are libraries.
function(add_stand_in program name)
  add_executable(${program}_stand_in EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${program}>)
  target_link_libraries(${program}_stand_in PRIVATE ${ARGN} densefold_emulated)
  set_target_properties(${program}_stand_in PROPERTIES
    LINKER_LANGUAGE CXX
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rehearsal)
  add_dependencies(${program}_stand_in ${program})
  add_dependencies(gpu_check_rehearse ${program}_stand_in)
endfunction()

find_package(PNG REQUIRED)
add_stand_in(conformance_test conformance_test densefold_conformance densefold_test_support)
add_stand_in(cuda_test cuda_test densefold_cuda_cases densefold_test_support)
add_stand_in(densefold_cli densefold
  $<TARGET_FILE:densefold_io> $<TARGET_FILE:densefold_scene> ${densefold_io_libraries})

# What find_package(densefold) and pkg-config find.

include(CMakePackageConfigHelpers)

configure_file(cmake/densefold-config.cmake.in densefold-config.cmake @ONLY)
# Before 1.0, a new minor version may change the API.
write_basic_package_version_file(densefold-config-version.cmake COMPATIBILITY SameMinorVersion)

install(FILES
  ${PROJECT_BINARY_DIR}/densefold-config.cmake ${PROJECT_BINARY_DIR}/densefold-config-version.cmake
  cmake/io-libraries.cmake
  DESTINATION ${densefold_package_dir})
install(DIRECTORY include/densefold TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/densefold)

# `name`.pc, for `library`. The rest is what a static one needs besides its `requires`.
function(densefold_pkg_config name library requires)
  set(folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  if(NOT BUILD_SHARED_LIBS)
    list(JOIN ARGN " " needs)
  endif()
  configure_file(cmake/densefold.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${folder})
endfunction()

# A static library's own dependencies are named where this build found them.
get_target_property(highway hwy::hwy LOCATION)
get_filename_component(highway_folder ${highway} DIRECTORY)
set(core_needs -ldensefold_remote -ldensefold -L${highway_folder} -lhwy -pthread -ldl)
if(DENSEFOLD_HAS_CUDA)
  list(APPEND core_needs ${CUDA_cudart_static_LIBRARY} -lrt)
endif()
densefold_pkg_config(densefold densefold "" ${core_needs})
if(TARGET densefold_io_lite)
  densefold_pkg_config(densefold-io-lite densefold_io_lite densefold)
endif()
if(TARGET densefold_io)
  densefold_pkg_config(densefold-io densefold_io densefold ${densefold_io_library_files})
endif()

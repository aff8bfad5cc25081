# What find_package(densefold) finds.

include(CMakePackageConfigHelpers)

configure_file(cmake/densefold-config.cmake.in densefold-config.cmake @ONLY)
write_basic_package_version_file(densefold-config-version.cmake COMPATIBILITY SameMajorVersion)

install(FILES
  ${PROJECT_BINARY_DIR}/densefold-config.cmake ${PROJECT_BINARY_DIR}/densefold-config-version.cmake
  cmake/io-libraries.cmake
  DESTINATION ${densefold_package_dir})
install(DIRECTORY include/densefold TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/densefold)

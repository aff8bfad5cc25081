# Puts NOTICE in the package, with the texts of those licences that this machine has.

set(to_licenses DESTINATION densefold/licenses ${only_for_python})
install(FILES NOTICE ${to_licenses})

function(install_license name text)
  if(EXISTS "${text}")
    file(REAL_PATH ${text} text)
    install(FILES ${text} RENAME ${name}.txt ${to_licenses})
  endif()
endfunction()

install_license(Highway /usr/share/doc/libhwy-dev/copyright)
install_license(libpng /usr/share/doc/libpng-dev/copyright)
install_license(zlib /usr/share/doc/zlib1g/copyright)
install_license(CLI11 /usr/share/doc/libcli11-dev/copyright)
install_license(nlohmann-json /usr/share/doc/nlohmann-json3-dev/copyright)
file(GLOB nanobind_license ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
install_license(nanobind "${nanobind_license}")

target_sources(densefold_host PRIVATE
  remote/channel.cpp
  remote/client.cpp
  remote/connection.cpp
  remote/event_checks.cpp
  remote/fold_checks.cpp
  remote/frame.cpp
  remote/incoming_buffers.cpp
  remote/input_checks.cpp
  remote/outgoing_buffers.cpp
  remote/runner_process.cpp
  remote/runners.cpp
  remote/server.cpp
  remote/session.cpp
  remote/unix_socket.cpp
  remote/version_range.cpp)

find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h)
if(TOMLPLUSPLUS_INCLUDE_DIR)
  target_sources(densefold_host PRIVATE remote/manifest.cpp)
  target_include_directories(densefold_host SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
  # A manifest is no work to parse, and its parser is much to optimise.
  set_source_files_properties(remote/manifest.cpp PROPERTIES COMPILE_OPTIONS -O0)
else()
  message(STATUS "densefold: building without toml++, and so without runners' manifests")
  target_sources(densefold_host PRIVATE remote/no_manifest.cpp)
endif()

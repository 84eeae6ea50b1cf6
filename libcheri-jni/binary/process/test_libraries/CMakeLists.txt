# Ordinary shared libraries for process_test to run in sandboxes.
add_custom_target(process_test_libraries)
foreach(source crashes.c dependency.c dependent.cc endings.cc hostile.c mappings.c memory.c shortcuts.c signals.c
               threads.c underlinked.c)
  get_filename_component(name ${source} NAME_WE)
  add_library(process_${name} SHARED EXCLUDE_FROM_ALL ${source})
  target_compile_options(process_${name} PRIVATE -O0 -fvisibility=default $<$<COMPILE_LANGUAGE:C>:-D_GNU_SOURCE>)
  set_target_properties(process_${name} PROPERTIES OUTPUT_NAME ${name} BUILD_RPATH_USE_ORIGIN ON
                                                   LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests/process")
  add_dependencies(process_test_libraries process_${name})
endforeach()
target_link_libraries(process_dependent PRIVATE process_dependency)

# Needs libdependency.so too, and does not say where it is.
add_library(process_pathless SHARED EXCLUDE_FROM_ALL dependency.c)
target_link_libraries(process_pathless PRIVATE process_dependency)
set_target_properties(process_pathless PROPERTIES OUTPUT_NAME pathless SKIP_BUILD_RPATH ON
                                                  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests/process")
add_dependencies(process_test_libraries process_pathless)

target_link_libraries(process_underlinked PRIVATE jni_headers)
target_link_libraries(process_threads PRIVATE jni_headers)
# Tests also load it outside a sandbox, where nothing defines the host call.
target_link_options(process_mappings PRIVATE LINKER:-z,lazy)

# Has its own copy of the C++ run-time library.
add_library(process_static SHARED EXCLUDE_FROM_ALL dependent.cc)
target_compile_options(process_static PRIVATE -fvisibility=default)
target_link_libraries(process_static PRIVATE process_dependency -static-libstdc++ -static-libgcc)
target_link_options(process_static PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(process_static PROPERTIES OUTPUT_NAME static BUILD_RPATH_USE_ORIGIN ON
                                                LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests/process")
add_dependencies(process_test_libraries process_static)

# Needs libjvm.so, and a library with a native method.
add_library(process_natives SHARED EXCLUDE_FROM_ALL natives.c)
add_library(process_linked SHARED EXCLUDE_FROM_ALL underlinked.c)
target_compile_options(process_natives PRIVATE -fvisibility=default)
target_compile_options(process_linked PRIVATE -fvisibility=default -D_GNU_SOURCE)
target_link_options(process_linked PRIVATE LINKER:--no-as-needed)
target_link_libraries(process_linked PRIVATE jni_headers process_natives "${CHERI_JNI_JDK}/lib/server/libjvm.so")
set_target_properties(process_natives process_linked PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests/process")
set_target_properties(process_natives PROPERTIES OUTPUT_NAME natives)
set_target_properties(process_linked PROPERTIES OUTPUT_NAME linked BUILD_RPATH_USE_ORIGIN ON)
add_dependencies(process_test_libraries process_linked)

# Builds a CMake project for a capability sandbox: cmake --toolchain PREFIX/lib/cheri-jni/toolchain.cmake
# Shared libraries and modules become NAME.sandbox. Executables run with `cheri-jni run`.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR x86_64)

get_filename_component(cheri_jni_command "${CMAKE_CURRENT_LIST_DIR}/../../bin/cheri-jni" ABSOLUTE)
if(NOT CMAKE_C_COMPILER_ID)
  set(CMAKE_C_COMPILER "${cheri_jni_command}" cc)
endif()
set(CMAKE_CROSSCOMPILING_EMULATOR "${cheri_jni_command}" run)
set(CMAKE_SKIP_RPATH ON)

# The host's libraries are machine code, which a sandbox cannot link.
list(APPEND CMAKE_FIND_ROOT_PATH "${CMAKE_CURRENT_LIST_DIR}/sysroot")
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

# CMake sets these after it has read a toolchain file, so it is asked to read this one again later.
set(CMAKE_USER_MAKE_RULES_OVERRIDE_C "${CMAKE_CURRENT_LIST_FILE}")
foreach(kind LIBRARY MODULE)
  set(CMAKE_SHARED_${kind}_PREFIX_C "")
  set(CMAKE_SHARED_${kind}_SUFFIX_C ".sandbox")
endforeach()

# The compiler needs no index of an archive, and an ar from an older LLVM fails to make one.
set(CMAKE_C_ARCHIVE_CREATE "<CMAKE_AR> qcS <TARGET> <LINK_FLAGS> <OBJECTS>")
set(CMAKE_C_ARCHIVE_APPEND "<CMAKE_AR> qS <TARGET> <LINK_FLAGS> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")

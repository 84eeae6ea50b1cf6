# Building C both ways: as a sandbox class, and as a plain JNI library.

# Done when `cheri-jni cc` can link: the compiler, the C library and the JNI table each add their files to it, with
# cheri_jni_toolchain_part.
add_custom_target(toolchain ALL)

# The other arguments are the files of `target` whose change makes a sandbox class out of date.
function(cheri_jni_toolchain_part target)
  add_dependencies(toolchain ${target})
  set_property(TARGET toolchain APPEND PROPERTY PARTS ${ARGN})
endfunction()

# Builds the .sandbox file `output` from SOURCES, with -O2 and OPTIONS. The caller makes a target depend on it.
function(cheri_jni_sandbox_class output)
  cmake_parse_arguments(PARSE_ARGV 1 class "" "" "SOURCES;OPTIONS;DEPENDS")
  get_filename_component(directory "${output}" DIRECTORY)
  file(MAKE_DIRECTORY "${directory}")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CHERI_JNI_BIN}/cheri-jni" cc -O2 "-I${PROJECT_SOURCE_DIR}" ${class_OPTIONS} ${class_SOURCES} -o "${output}"
    DEPENDS ${class_SOURCES} ${class_DEPENDS} toolchain "$<TARGET_GENEX_EVAL:toolchain,$<TARGET_PROPERTY:toolchain,PARTS>>"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)
endfunction()

# Builds the shared library `output` from the same arguments, with plain clang -O2. One that is shipped gets the same
# glibc as the programs.
function(cheri_jni_plain_library output)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "" "SOURCES;OPTIONS;DEPENDS")
  get_filename_component(directory "${output}" DIRECTORY)
  file(MAKE_DIRECTORY "${directory}")
  file(RELATIVE_PATH place "${CMAKE_BINARY_DIR}" "${directory}")
  if(CHERI_JNI_GLIBC AND place MATCHES "^(lib|examples)/")
    list(APPEND library_OPTIONS ${CHERI_JNI_GLIBC_OPTIONS} -fuse-ld=lld -static-libgcc -pthread)
  endif()
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_C_COMPILER}" -O2 -shared -fPIC -fvisibility=hidden "-I${PROJECT_SOURCE_DIR}"
            ${library_OPTIONS} -isystem "${CHERI_JNI_JDK}/include" -isystem "${CHERI_JNI_JDK}/include/linux"
            ${library_SOURCES} -lm -o "${output}"
    DEPENDS ${library_SOURCES} ${library_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)
endfunction()

# An example, built both ways into build/examples. PLAIN_OPTIONS are for the plain library only.
function(cheri_jni_example name)
  cmake_parse_arguments(PARSE_ARGV 1 example "" "" "SOURCES;OPTIONS;PLAIN_OPTIONS;DEPENDS")
  set(class "${CMAKE_BINARY_DIR}/examples/capability/${name}.sandbox")
  set(library "${CMAKE_BINARY_DIR}/examples/plain/lib${name}.so")
  set(recipe SOURCES ${example_SOURCES} DEPENDS ${example_DEPENDS} OPTIONS ${example_OPTIONS})
  cheri_jni_sandbox_class("${class}" ${recipe})
  cheri_jni_plain_library("${library}" ${recipe} ${example_PLAIN_OPTIONS})
  add_custom_target(example_${name} ALL DEPENDS "${class}" "${library}")
endfunction()

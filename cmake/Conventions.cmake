# Flags, output directories and kinds of target that the whole tree shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(CHERI_JNI_WARNINGS -Wall -Wextra -Wshadow -Werror)
add_compile_options(${CHERI_JNI_WARNINGS} -O2 -gline-tables-only -fstack-protector-strong)
add_link_options(-fuse-ld=lld LINKER:-z,relro,-z,now,-z,noexecstack)
include_directories("${PROJECT_SOURCE_DIR}")

set(CHERI_JNI_SANITIZERS "" CACHE STRING "What to pass to -fsanitize=")
if(CHERI_JNI_SANITIZERS)
  add_compile_options(-O1 -fsanitize=${CHERI_JNI_SANITIZERS} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${CHERI_JNI_SANITIZERS} $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>:-shared-libsan>)
endif()

# The build directory has the layout of an installation, and programs find each other by relative paths.
set(CHERI_JNI_BIN "${CMAKE_BINARY_DIR}/bin")
set(CHERI_JNI_LIB "${CMAKE_BINARY_DIR}/lib/cheri-jni")
set(CHERI_JNI_SYSROOT "${CHERI_JNI_LIB}/sysroot")
set(CHERI_JNI_MAVEN "${CMAKE_BINARY_DIR}/share/cheri-jni/maven")

set(CHERI_JNI_JDK "" CACHE PATH "The JDK whose jni.h and jvmti.h to build with")
set(CHERI_JNI_TEST_JDK "${CHERI_JNI_JDK}" CACHE PATH "The newest JDK, whose jni.h the tests' C uses")
set(CHERI_JNI_MVN "${CMAKE_COMMAND}" -E env "JAVA_HOME=${CHERI_JNI_JDK}" "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -Djansi.noreset=true"
                  mvn -B -q -Dmaven.test.skip)
add_library(jni_headers INTERFACE)
target_include_directories(jni_headers SYSTEM INTERFACE "${CHERI_JNI_JDK}/include" "${CHERI_JNI_JDK}/include/linux")

set(CHERI_JNI_GLIBC "" CACHE PATH "A root with glibc 2.28, to link the shipped programs against in place of this machine's")
if(CHERI_JNI_GLIBC)
  # The start-up files and run-time libraries of the compiler stay this machine's.
  execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-libgcc-file-name OUTPUT_VARIABLE libgcc COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET libgcc PARENT_PATH gcc)
  file(REAL_PATH "${gcc}" gcc)
  set(CHERI_JNI_GLIBC_OPTIONS "--sysroot=${CHERI_JNI_GLIBC}" "--gcc-install-dir=${gcc}")
endif()

find_package(GTest REQUIRED)

# Every source in this directory, except tests and fuzz targets.
function(cheri_jni_sources variable)
  file(GLOB sources CONFIGURE_DEPENDS *.cc *.S)
  list(FILTER sources EXCLUDE REGEX "_(test|fuzz)\\.cc$")
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Compiles a target's files as one. Reading the standard headers is most of a file's compile time, and a call's fast
# path must inline across files.
function(cheri_jni_one_unit name)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# A static library of this directory's sources. The other arguments are what it links.
function(cheri_jni_library name)
  cheri_jni_sources(sources)
  add_library(${name} STATIC ${sources})
  cheri_jni_one_unit(${name})
  target_link_libraries(${name} PUBLIC ${ARGN})
  if(CHERI_JNI_SANITIZERS MATCHES address)
    target_compile_options(${name} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()

# `make check` builds this, and `make` does not.
add_custom_target(test_programs)

# A GoogleTest program of this directory's *_test.cc. The other arguments are what it links.
function(cheri_jni_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name} EXCLUDE_FROM_ALL ${sources})
  cheri_jni_one_unit(${name})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE CHERI_JNI_TOOLS="${CHERI_JNI_TOOLS}"
                                             CHERI_JNI_SOURCE="${PROJECT_SOURCE_DIR}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests/bin")
  add_dependencies(test_programs ${name})
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

# A libFuzzer program of NAME.cc, in the AddressSanitizer build only. ctest tries RUNS inputs with a fixed seed. The
# target `fuzz` goes on from the last run's corpus, for FUZZ_SECONDS of the environment.
add_custom_target(fuzz)
function(cheri_jni_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" RUNS "SEEDS;LIBRARIES")
  if(NOT CHERI_JNI_SANITIZERS MATCHES address)
    return()
  endif()
  if(NOT fuzzer_RUNS)
    set(fuzzer_RUNS 5000)
  endif()
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cc)
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
  target_compile_definitions(${name} PRIVATE CHERI_JNI_TOOLS="${CHERI_JNI_TOOLS}")
  target_link_libraries(${name} PRIVATE ${fuzzer_LIBRARIES} -fsanitize=fuzzer)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests/bin")
  add_dependencies(test_programs ${name})

  set(corpus "${CMAKE_BINARY_DIR}/corpus/${name}")
  file(MAKE_DIRECTORY "${corpus}")
  set(options "-artifact_prefix=${corpus}-" -print_funcs=0)
  if(fuzzer_SEEDS)
    list(JOIN fuzzer_SEEDS "," seeds)
    list(APPEND options "-seed_inputs=${seeds}")
  endif()
  add_test(NAME ${name} COMMAND ${name} ${options} -seed=1 -runs=${fuzzer_RUNS}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  add_custom_target(run_${name} COMMAND ${name} ${options} "-max_total_time=$$FUZZ_SECONDS" "${corpus}"
                    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  add_dependencies(fuzz run_${name})
endfunction()

# For a test that runs translated code. The handler that interrupts such code can run inside ThreadSanitizer's own
# runtime, which then deadlocks.
function(cheri_jni_without_thread_sanitizer test)
  if(CHERI_JNI_SANITIZERS MATCHES thread)
    set_tests_properties(${test} PROPERTIES DISABLED ON)
  endif()
endfunction()

# The cheri-jni command, and the compiler behind `cheri-jni cc`. docs/compiler.md describes the stages.

add_executable(cheri-jni command.cc)
target_compile_definitions(cheri-jni PRIVATE CHERI_JNI_VERSION="${PROJECT_VERSION}")
set_target_properties(cheri-jni PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CHERI_JNI_BIN}")

find_program(LLVM_CONFIG llvm-config-19 REQUIRED)
execute_process(COMMAND "${LLVM_CONFIG}" --prefix OUTPUT_VARIABLE llvm_prefix OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
target_compile_definitions(cheri-jni PRIVATE CHERI_JNI_LLVM_BIN="${llvm_prefix}/bin")

file(GLOB sources CONFIGURE_DEPENDS */*.cc)
list(FILTER sources EXCLUDE REGEX "(_test|/main)\\.cc$")
add_library(cheri_compiler STATIC ${sources})
target_include_directories(cheri_compiler SYSTEM PUBLIC "${llvm_prefix}/include")
target_link_directories(cheri_compiler PUBLIC "${llvm_prefix}/lib")
target_link_libraries(cheri_compiler PUBLIC LLVM-19)
target_compile_definitions(cheri_compiler PUBLIC CHERI_JNI_LLVM_BIN="${llvm_prefix}/bin")
set_source_files_properties(driver/driver.cc PROPERTIES COMPILE_DEFINITIONS CHERI_JNI_VERSION="${PROJECT_VERSION}")
# LLVM's headers dominate the time to build this, and libLLVM the time to run it.
target_compile_options(cheri_compiler PUBLIC -O1 -g0)
file(STRINGS ir/llvm.h llvm_headers REGEX "^#include <")
list(TRANSFORM llvm_headers REPLACE "^#include " "")
target_precompile_headers(cheri_compiler PRIVATE ${llvm_headers})
if(CMAKE_CXX_COMPILER_LAUNCHER MATCHES "ccache$")
  # A precompiled header holds its own path and time. So that checkouts share objects, ccache hashes a summary instead.
  set(header "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/cheri_compiler.dir/cmake_pch.hxx")
  file(TIMESTAMP "${llvm_prefix}/include/llvm/Config/llvm-config.h" llvm_date UTC)
  file(CONFIGURE OUTPUT "${header}.pch.sum" CONTENT "${llvm_date} ${llvm_headers}")
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)  # CMake's also names the header's path.
  set(launcher env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_PCH_EXTSUM=true ccache)
  set_target_properties(cheri_compiler PROPERTIES CXX_COMPILER_LAUNCHER "${launcher}")
endif()

add_executable(cheri-jni-cc driver/main.cc)
target_link_libraries(cheri-jni-cc PRIVATE cheri_compiler)
set_target_properties(cheri-jni-cc PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CHERI_JNI_LIB}")
add_dependencies(cheri-jni-cc cheri-jni)

add_subdirectory(verifier)

configure_file(include/cheriintrin.h "${CHERI_JNI_LIB}/include/cheriintrin.h" COPYONLY)
configure_file(../libcheri-jni/abi/operations.h "${CHERI_JNI_LIB}/include/cheri-jni/operations.h" COPYONLY)
configure_file(toolchain.cmake "${CHERI_JNI_LIB}/toolchain.cmake" COPYONLY)

cheri_jni_toolchain_part(cheri-jni-cc "${CHERI_JNI_LIB}/cheri-jni-cc")

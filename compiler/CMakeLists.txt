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
target_compile_definitions(cheri_compiler PRIVATE CHERI_JNI_LLVM_BIN="${llvm_prefix}/bin"
                                                  CHERI_JNI_VERSION="${PROJECT_VERSION}")

# LLVM's headers dominate the time to build this, so each directory is one unit. libLLVM dominates the time to run it.
target_compile_options(cheri_compiler PRIVATE -O1 -g0)
set_target_properties(cheri_compiler PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH directory)
  cmake_path(GET directory FILENAME group)
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
endforeach()

# Never built. It gives each source an entry of its own in compile_commands.json, for clang-tidy and editors.
file(GLOB every_source CONFIGURE_DEPENDS */*.cc)
add_library(cheri_compiler_sources OBJECT EXCLUDE_FROM_ALL ${every_source})
target_link_libraries(cheri_compiler_sources PRIVATE cheri_compiler)
target_compile_definitions(cheri_compiler_sources PRIVATE $<TARGET_PROPERTY:cheri_compiler,COMPILE_DEFINITIONS>
                                                          CHERI_JNI_TOOLS="${CHERI_JNI_TOOLS}")

add_executable(cheri-jni-cc driver/main.cc)
target_link_libraries(cheri-jni-cc PRIVATE cheri_compiler)
set_target_properties(cheri-jni-cc PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CHERI_JNI_LIB}")
add_dependencies(cheri-jni-cc cheri-jni)

add_subdirectory(verifier)

configure_file(include/cheriintrin.h "${CHERI_JNI_LIB}/include/cheriintrin.h" COPYONLY)
configure_file(../libcheri-jni/abi/operations.h "${CHERI_JNI_LIB}/include/cheri-jni/operations.h" COPYONLY)
configure_file(toolchain.cmake "${CHERI_JNI_LIB}/toolchain.cmake" COPYONLY)

cheri_jni_toolchain_part(cheri-jni-cc "${CHERI_JNI_LIB}/cheri-jni-cc")

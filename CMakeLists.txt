cmake_minimum_required(VERSION 3.25)
project(cheri-jni VERSION 0.1.0 LANGUAGES C CXX ASM)

option(CHERI_JNI_RUNTIME_ONLY "Build only libcheri-jni and its tests, as the sanitizer builds do" OFF)
set(CHERI_JNI_TOOLS "${CMAKE_BINARY_DIR}" CACHE PATH "The build whose compiler and sandbox classes tests use")

include(cmake/Conventions.cmake)
include(cmake/SandboxClasses.cmake)
enable_testing()

add_subdirectory(libcheri-jni)
if(NOT CHERI_JNI_RUNTIME_ONLY)
  add_subdirectory(classpath)
  add_subdirectory(compiler)
  add_subdirectory(sandbox-classes)
  add_subdirectory(jvm)
  add_subdirectory(bench)
endif()
add_subdirectory(tests)

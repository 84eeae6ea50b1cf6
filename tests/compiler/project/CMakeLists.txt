# An ordinary project, which knows nothing of sandboxes.
cmake_minimum_required(VERSION 3.25)
project(answer C)

include(CheckSymbolExists)
include(CheckTypeSize)
check_symbol_exists(strlen string.h HAVE_STRLEN)
check_symbol_exists(no_such_function string.h HAVE_NO_SUCH_FUNCTION)
check_type_size("void*" POINTER_SIZE)
if(NOT HAVE_STRLEN OR HAVE_NO_SUCH_FUNCTION OR NOT POINTER_SIZE EQUAL 8)
  message(FATAL_ERROR "A probe of the compiler gave the wrong answer")
endif()

add_library(factors STATIC factors.c)
add_library(answer SHARED answer.c)
add_executable(program program.c)
target_link_libraries(answer PRIVATE factors m)
target_link_libraries(program PRIVATE factors)
target_compile_definitions(factors PRIVATE SECOND=7)

enable_testing()
add_test(NAME program COMMAND program)

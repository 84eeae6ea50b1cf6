# The runtime that runs beside an unchanged library in either binary engine. Nothing in it is trusted.
file(GLOB sources CONFIGURE_DEPENDS *.c x86_64/*.S)
add_library(binary_guest OBJECT ${sources} ../jni/tables.c ../jni/foreign.c)
set_source_files_properties(../jni/tables.c ../jni/foreign.c foreign_binary.c PROPERTIES COMPILE_OPTIONS -Wno-unused-parameter)
target_compile_definitions(binary_guest PUBLIC $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
target_compile_options(binary_guest PUBLIC -fvisibility=hidden -ftls-model=initial-exec)
# The unwinder and the demangler are linked in, so that a library gets its own copies in the shared heap.
target_link_libraries(binary_guest PUBLIC jni_headers -static-libgcc -l:libsupc++.a)
# See jvm_library.c.
target_link_options(binary_guest INTERFACE LINKER:-soname,libjvm.so
                    "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/jvm_library.map")

# A program of that runtime and the calling directory's sources.
function(cheri_jni_guest_program name)
  file(GLOB sources CONFIGURE_DEPENDS *.c x86_64/*.S)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE binary_guest ${ARGN})
  set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY "${CHERI_JNI_LIB}")
endfunction()

# The program that process sandboxes run in. Its main function is the fork server's. This directory is the guest's
# runtime, which an instance runs beside the library, and nothing in it is trusted.
file(GLOB sources CONFIGURE_DEPENDS *.c x86_64/*.S)
add_executable(cheri-jni-host ${sources} ../jni/tables.c)
set_source_files_properties(../jni/tables.c PROPERTIES COMPILE_OPTIONS -Wno-unused-parameter)
target_compile_options(cheri-jni-host PRIVATE -fvisibility=hidden -ftls-model=initial-exec)
# The unwinder and the demangler are linked in, so that a library gets its own copies in the shared heap.
target_link_libraries(cheri-jni-host PRIVATE cheri_fork_server jni_headers -static-libgcc -l:libsupc++.a)
# See jvm_library.c.
target_link_options(cheri-jni-host PRIVATE LINKER:-soname,libjvm.so
                    "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/jvm_library.map")
set_target_properties(cheri-jni-host PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY "${CHERI_JNI_LIB}")

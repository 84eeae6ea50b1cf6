cheri_jni_library(cheri_translated cheri_session cheri_environment translator)

cheri_jni_tests(translated_test cheri_translated cheri_process cheri_policy)
cheri_jni_without_thread_sanitizer(translated_test)
target_compile_definitions(translated_test PRIVATE CHERI_JNI_SANITIZERS="${CHERI_JNI_SANITIZERS}")
if(NOT CHERI_JNI_RUNTIME_ONLY)
  foreach(name escapes linux)
    add_library(translated_${name} SHARED EXCLUDE_FROM_ALL test_libraries/${name}.c)
    target_compile_options(translated_${name} PRIVATE -O0 -fvisibility=default -D_GNU_SOURCE)
    set_target_properties(translated_${name} PROPERTIES OUTPUT_NAME ${name}
                                                        LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests/process")
    target_link_options(translated_${name} PRIVATE LINKER:-z,lazy)  # Outside a sandbox, nothing defines the host call.
    add_dependencies(translated_test translated_${name})
  endforeach()
  add_dependencies(translated_test cheri-jni-guest)
endif()

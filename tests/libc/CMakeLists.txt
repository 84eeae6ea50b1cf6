# transcript/ is one program, built as a sandbox and against glibc: both must print the same. probe.c does one thing that
# a policy may refuse or that must fault.
file(GLOB sources CONFIGURE_DEPENDS transcript/*.c)
set(options ${CHERI_JNI_WARNINGS} -D_GNU_SOURCE -fno-builtin -Wno-format -Wno-unused-parameter)
cheri_jni_sandbox_class("${CMAKE_CURRENT_BINARY_DIR}/transcript.sandbox" SOURCES ${sources} OPTIONS ${options}
                        DEPENDS transcript/transcript.h)
cheri_jni_sandbox_class("${CMAKE_CURRENT_BINARY_DIR}/probe.sandbox" SOURCES probe.c OPTIONS ${options})

add_executable(libc_transcript EXCLUDE_FROM_ALL ${sources})
target_compile_options(libc_transcript PRIVATE ${options} -O0)
target_link_libraries(libc_transcript PRIVATE m)

add_custom_target(libc_tests DEPENDS libc_transcript transcript.sandbox probe.sandbox)
add_dependencies(test_programs libc_tests)

foreach(suite library policy)
  add_test(NAME libc_${suite} COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.py")
  set_tests_properties(libc_${suite} PROPERTIES ENVIRONMENT "BUILD=${CMAKE_BINARY_DIR}")
endforeach()

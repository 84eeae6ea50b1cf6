cheri_jni_library(cheri_capability cheri_support cheri_system ${CMAKE_DL_LIBS})
file(GLOB subfolder_sources CONFIGURE_DEPENDS */*.cc)
list(FILTER subfolder_sources EXCLUDE REGEX "_(test|fuzz)\\.cc$|/testing/[^/]*$")
target_sources(cheri_capability PRIVATE ${subfolder_sources})
cheri_jni_assembly(cheri_capability gates gates_constants.cc)

cheri_jni_tests(capability_test cheri_capability)
file(GLOB subfolder_tests CONFIGURE_DEPENDS */*_test.cc)
target_sources(capability_test PRIVATE ${subfolder_tests})
# Compiled alone, so that the linter finds its definitions.
target_sources(capability_test PRIVATE testing/paths.cc)
set_source_files_properties(testing/paths.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Checking the tests' own arithmetic would double their compile time.
target_compile_options(capability_test PRIVATE -fno-sanitize=undefined -g0)
if(NOT CHERI_JNI_RUNTIME_ONLY)
  set(probe "${CMAKE_BINARY_DIR}/tests/runtime/probe.sandbox")
  cheri_jni_sandbox_class("${probe}" SOURCES testing/probe.c OPTIONS -g ${CHERI_JNI_WARNINGS})
  add_custom_target(capability_probe DEPENDS "${probe}")
  add_dependencies(capability_test capability_probe)
endif()

add_subdirectory(image)

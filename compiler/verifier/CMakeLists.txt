cheri_jni_tests(verifier_test cheri_compiler)

# The mutants are made from what the compiler really emits.
set(original "${CMAKE_BINARY_DIR}/tests/compiler/mutated.sandbox")
cheri_jni_sandbox_class("${original}" SOURCES "${PROJECT_SOURCE_DIR}/tests/compiler/mutated.c" OPTIONS -save-temps)
target_sources(verifier_test PRIVATE "${original}")

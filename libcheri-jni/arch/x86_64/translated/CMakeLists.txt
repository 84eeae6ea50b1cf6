find_library(ZYDIS_LIBRARY Zydis REQUIRED)

cheri_jni_library(translator cheri_support ${ZYDIS_LIBRARY})
cheri_jni_assembly(translator translated_gates gates_constants.cc)
set_target_properties(translator PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)  # Inlining makes it translate faster.

cheri_jni_tests(translator_test translator)

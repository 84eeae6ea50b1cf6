find_library(ZYDIS_LIBRARY Zydis REQUIRED)

cheri_jni_library(translator cheri_support ${ZYDIS_LIBRARY})
cheri_jni_assembly(translator translated_gates gates_constants.cc)

cheri_jni_tests(translator_test translator)

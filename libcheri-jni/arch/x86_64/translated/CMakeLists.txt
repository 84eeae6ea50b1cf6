# The agent must load where Zydis is not installed, and Debian has no static library of it. So a copy goes beside it.
find_library(ZYDIS_LIBRARY libZydis.so.4.0 REQUIRED)
configure_file("${ZYDIS_LIBRARY}" "${CHERI_JNI_LIB}/libZydis.so.4.0" COPYONLY)

cheri_jni_library(translator cheri_support ${ZYDIS_LIBRARY})
cheri_jni_assembly(translator translated_gates gates_constants.cc)

cheri_jni_tests(translator_test translator)
cheri_jni_without_thread_sanitizer(translator_test)

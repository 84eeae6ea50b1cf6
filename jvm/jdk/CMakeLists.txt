cheri_jni_library(cheri_jdk cheri_elf cheri_region cheri_support jni_headers ${CMAKE_DL_LIBS})
cheri_jni_tests(jdk_test cheri_jdk)

cheri_jni_library(cheri_support ${CMAKE_DL_LIBS})

cheri_jni_tests(support_test cheri_support)

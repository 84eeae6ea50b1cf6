cheri_jni_library(cheri_support)

cheri_jni_tests(support_test cheri_support)

cheri_jni_library(cheri_boundary cheri_support jni_headers ${CMAKE_DL_LIBS})
# One unit builds several times faster, and lets a JNI function's checks be inlined into it.
set_target_properties(cheri_boundary PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

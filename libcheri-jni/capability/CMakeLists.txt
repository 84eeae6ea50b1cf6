cheri_jni_library(cheri_capability cheri_support cheri_system ${CMAKE_DL_LIBS})
# As one unit, so that a call's fast path inlines across files.
set_target_properties(cheri_capability PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

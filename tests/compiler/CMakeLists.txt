foreach(suite driver format programs)
  add_test(NAME compiler_${suite} COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py")
  set_property(TEST compiler_${suite} PROPERTY ENVIRONMENT "CHERI_JNI=${CHERI_JNI_BIN}/cheri-jni"
               "PLAIN_CC=${CMAKE_C_COMPILER}" "JAVA_HOME=${CHERI_JNI_JDK}")
endforeach()

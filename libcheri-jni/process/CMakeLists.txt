add_library(cheri_warden_protocol STATIC warden/protocol.c)
add_library(cheri_warden STATIC warden/birth.c warden/footprint.c warden/main.c)
target_compile_definitions(cheri_warden_protocol PUBLIC $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
target_link_libraries(cheri_warden PUBLIC cheri_warden_protocol cheri_confine)

cheri_jni_library(cheri_process cheri_warden_protocol cheri_confinement cheri_elf cheri_support)

cheri_jni_tests(process_test cheri_process cheri_policy)
if(NOT CHERI_JNI_RUNTIME_ONLY)
  add_subdirectory(test_libraries)
  add_dependencies(process_test cheri-jni-host process_test_libraries)
endif()

add_library(guard SHARED guard.cc)
target_link_libraries(guard PRIVATE cheri_agent_annotations)
set_target_properties(guard PROPERTIES OUTPUT_NAME cheri-jni-guard LIBRARY_OUTPUT_DIRECTORY "${CHERI_JNI_LIB}")

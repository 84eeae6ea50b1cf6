add_executable(launcher main.cc)
target_link_libraries(launcher PRIVATE cheri_support)
set_target_properties(launcher PROPERTIES OUTPUT_NAME java RUNTIME_OUTPUT_DIRECTORY "${CHERI_JNI_BIN}")

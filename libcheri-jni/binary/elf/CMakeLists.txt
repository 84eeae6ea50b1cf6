cheri_jni_library(cheri_elf cheri_support)

cheri_jni_tests(elf_test cheri_elf)

# A libFuzzer program, built on request: `ninja elf_file_fuzz`.
add_executable(elf_file_fuzz EXCLUDE_FROM_ALL elf_file_fuzz.cc elf_file.cc)
target_compile_options(elf_file_fuzz PRIVATE -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_link_libraries(elf_file_fuzz PRIVATE -fsanitize=fuzzer,address,undefined)
set_target_properties(elf_file_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/tests/bin")

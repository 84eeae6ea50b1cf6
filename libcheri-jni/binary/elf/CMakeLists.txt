cheri_jni_library(cheri_elf cheri_support)

cheri_jni_tests(elf_test cheri_elf)

cheri_jni_fuzzer(elf_file_fuzz SEEDS "${CHERI_JNI_TOOLS}/examples/plain/libsum.so" LIBRARIES cheri_elf)

cheri_jni_fuzzer(sandbox_file_fuzz RUNS 300 SEEDS "${CHERI_JNI_TOOLS}/examples/capability/sum.sandbox"
                 LIBRARIES cheri_capability)

cheri_jni_library(cheri_policy cheri_support)
# Only start-up reads a policy, and toml++ takes three times as long to compile when optimised.
set_source_files_properties(policy_file.cc policy_writer.cc PROPERTIES COMPILE_OPTIONS -O0)

cheri_jni_tests(policy_test cheri_policy)

cheri_jni_fuzzer(options_fuzz LIBRARIES cheri_policy)
cheri_jni_fuzzer(policy_file_fuzz SEEDS version-1.toml LIBRARIES cheri_policy)

cheri_jni_library(cheri_policy cheri_support)
# Only start-up reads a policy, and toml++ takes three times as long to compile when optimised.
set_source_files_properties(policy_file.cc PROPERTIES COMPILE_OPTIONS -O0)

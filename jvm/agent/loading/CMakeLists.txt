cheri_jni_library(cheri_agent_loading cheri_agent_annotations cheri_agent_dispatch cheri_agent_foreign cheri_agent_half
                  cheri_elf cheri_policy cheri_process cheri_translated)
cheri_jni_assembly(cheri_agent_loading jdk_entry jdk_entry_constants.cc)

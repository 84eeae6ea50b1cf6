# Also for the fork server of process sandboxes, which links no C++.
add_library(cheri_remove_tree STATIC remove_tree.c)

cheri_jni_library(cheri_environment cheri_remove_tree cheri_libraries cheri_system)

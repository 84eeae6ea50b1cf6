// C and C++ share this header.
#ifndef CHERI_JNI_BINARY_REMOVE_TREE_H
#define CHERI_JNI_BINARY_REMOVE_TREE_H

#ifdef __cplusplus
extern "C" {
#endif

// Deletes a directory of this user's and all in it, following no link.
void cheri_jni_remove_tree(const char* path);

#ifdef __cplusplus
}
#endif

#endif

# Only this one directory of /usr/include is for sandboxes too.
cheri_jni_example(image SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/image.c"
                  OPTIONS ${CHERI_JNI_WARNINGS} -Wno-unused-parameter -isystem /usr/include/stb)

# Commands and scripts that help people adopt sandboxes. None of them runs in an application's JVM.
add_subdirectory(doctor)
add_subdirectory(scan)
configure_file(gdb/cheri-jni-gdb.py "${CHERI_JNI_LIB}/cheri-jni-gdb.py" COPYONLY)

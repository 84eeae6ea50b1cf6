add_subdirectory(libc)
add_subdirectory(jni)
add_subdirectory(process-host)

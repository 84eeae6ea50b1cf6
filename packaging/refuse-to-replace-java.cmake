# Runs before anything is installed. With PREFIX=/usr, or a JDK's own folder, our bin/java would replace the real one.
set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
if(IS_SYMLINK "${prefix}/bin/java" OR (EXISTS "${prefix}/bin/java" AND NOT EXISTS "${prefix}/lib/cheri-jni/libcheri-jni.so"))
  message(FATAL_ERROR "${prefix}/bin/java is not cheri-jni's, and installing would replace it. Choose another PREFIX.")
endif()

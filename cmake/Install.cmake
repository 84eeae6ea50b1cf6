# What an installation holds. Its programs find each other by relative paths, so it can be moved.

set(share "${CMAKE_BINARY_DIR}/share")
install(SCRIPT packaging/refuse-to-replace-java.cmake)

install(PROGRAMS "${CHERI_JNI_BIN}/java" "${CHERI_JNI_BIN}/cheri-jni" DESTINATION bin)
install(DIRECTORY "${CHERI_JNI_LIB}" DESTINATION lib USE_SOURCE_PERMISSIONS)
install(FILES "${share}/java/cheri-jni.jar" "${share}/java/cheri-jni-annotations.jar" DESTINATION share/java)
install(DIRECTORY "${share}/cheri-jni/maven" DESTINATION share/cheri-jni)

install(PROGRAMS scripts/run-demo DESTINATION share/cheri-jni)
install(FILES "${CMAKE_BINARY_DIR}/examples/examples.jar" "${CMAKE_BINARY_DIR}/examples/capability/zlib.sandbox"
              "${CMAKE_BINARY_DIR}/examples/capability/sum.sandbox" "${CMAKE_BINARY_DIR}/examples/plain/libplainzlib.so"
        DESTINATION share/cheri-jni/demo)

install(FILES README.md CHANGELOG.md CONTRIBUTING.md SECURITY.md DESTINATION share/doc/cheri-jni OPTIONAL)
install(FILES LICENSE packaging/THIRD-PARTY.md DESTINATION share/doc/cheri-jni)
install(DIRECTORY docs examples DESTINATION share/doc/cheri-jni PATTERN target EXCLUDE)
install(FILES /usr/share/doc/libtomlplusplus-dev/copyright DESTINATION share/doc/cheri-jni RENAME LICENSE.tomlplusplus OPTIONAL)
install(FILES /usr/share/doc/libasm-java/copyright DESTINATION share/doc/cheri-jni RENAME LICENSE.asm OPTIONAL)
install(FILES /usr/share/doc/libzydis4.0/copyright DESTINATION share/doc/cheri-jni RENAME LICENSE.zydis OPTIONAL)
install(FILES /usr/share/common-licenses/LGPL-2.1 DESTINATION share/doc/cheri-jni RENAME LICENSE.libseccomp OPTIONAL)
install(FILES /usr/share/common-licenses/Apache-2.0 DESTINATION share/doc/cheri-jni RENAME LICENSE.jackson OPTIONAL)

# Build directories have their owner's umask, and an installation is for everyone.
install(CODE [[execute_process(COMMAND chmod -R u=rwX,go=rX "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/cheri-jni"
                               COMMAND_ERROR_IS_FATAL ANY)]])

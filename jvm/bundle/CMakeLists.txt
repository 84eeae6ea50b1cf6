# The agent as one file, which is the Maven artifact cheri-jni-agent. It holds what the agent reads or runs.
set(zydis libZydis.so.4.0)
set(files libcheri-jni.so ${zydis} boot.jar cheri-jni-host cheri-jni-guest libcheri-jni-java.so libcheri-jni-awt.so)
list(TRANSFORM files PREPEND "${CHERI_JNI_LIB}/")
add_custom_command(OUTPUT contents.inc contents.s COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/pack" ${files}
                   DEPENDS pack agent ${files} VERBATIM)

add_library(bundle SHARED EXCLUDE_FROM_ALL bundle.c contents.inc contents.s)
target_compile_definitions(bundle PRIVATE _GNU_SOURCE CHERI_JNI_ZYDIS="${zydis}")
set_source_files_properties(contents.s PROPERTIES COMPILE_OPTIONS -Wno-unused-command-line-argument)
target_include_directories(bundle PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(bundle PRIVATE cheri_shipped jni_headers)
set_target_properties(bundle PROPERTIES OUTPUT_NAME cheri-jni-agent)

# Into the repository that classpath/ makes, and into the user's own.
configure_file(pom.xml.in pom.xml @ONLY)
set(artifact "-Dfile=$<TARGET_FILE:bundle>" "-DpomFile=${CMAKE_CURRENT_BINARY_DIR}/pom.xml" -Dpackaging=so
             -Dclassifier=linux-${CMAKE_SYSTEM_PROCESSOR})
set(published "${CHERI_JNI_MAVEN}/org/cherijni/cheri-jni-agent/${PROJECT_VERSION}/cheri-jni-agent-${PROJECT_VERSION}.pom")
add_custom_command(
  OUTPUT "${published}"
  COMMAND ${CHERI_JNI_MVN} -N deploy:deploy-file ${artifact} "-Durl=file:${CHERI_JNI_MAVEN}"
  DEPENDS bundle "${CMAKE_CURRENT_BINARY_DIR}/pom.xml" maven_jars
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Adding the agent to the Maven repository"
  VERBATIM)
add_custom_target(maven_repository DEPENDS "${published}")
add_custom_target(maven_install COMMAND ${CHERI_JNI_MVN} install COMMAND ${CHERI_JNI_MVN} -N install:install-file ${artifact}
                  DEPENDS jars bundle WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
                  COMMENT "Installing the jars and the agent in your local Maven repository" VERBATIM)

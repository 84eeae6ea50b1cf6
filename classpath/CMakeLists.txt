file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.java ../annotations/src/*.java)
set(jars "${CMAKE_BINARY_DIR}/share/java")
add_custom_command(
  OUTPUT "${jars}/cheri-jni.jar" "${jars}/cheri-jni-annotations.jar"
  COMMAND ${CHERI_JNI_MVN} package
  COMMAND "${CMAKE_COMMAND}" -E copy classpath/target/cheri-jni-${PROJECT_VERSION}.jar "${jars}/cheri-jni.jar"
  COMMAND "${CMAKE_COMMAND}" -E copy annotations/target/cheri-jni-annotations-${PROJECT_VERSION}.jar
          "${jars}/cheri-jni-annotations.jar"
  DEPENDS ${sources} pom.xml ../annotations/pom.xml ../pom.xml
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building the jars with Maven"
  VERBATIM)

# What the agent puts on the boot class path. The javac plug-in cannot link there, so it would break a JVM that compiles.
set(boot "${CMAKE_CURRENT_BINARY_DIR}/boot")
file(GLOB_RECURSE checks CONFIGURE_DEPENDS ../jvm/jdk/java/*.java)
add_custom_command(
  OUTPUT "${CHERI_JNI_LIB}/boot.jar"
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${boot}"
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${boot}" "${CHERI_JNI_LIB}"
  COMMAND "${CMAKE_COMMAND}" -E chdir "${boot}" "${CMAKE_COMMAND}" -E tar xf "${jars}/cheri-jni.jar"
  COMMAND "${CMAKE_COMMAND}" -E rm -r "${boot}/org/cherijni/javac" "${boot}/module-info.class"
  # The checks run while classes load. The usual code for + on strings would load dozens more.
  COMMAND "${CHERI_JNI_JDK}/bin/javac" -J-XX:TieredStopAtLevel=1 -Xlint:all,-options -Werror -source 17 -target 17
          -XDstringConcat=inline --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
          -cp "${boot}" --processor-path "${boot}/org" -d "${boot}" ${checks}
  # Not compressed, so that the agent can read it too.
  COMMAND "${CHERI_JNI_JDK}/bin/jar" -J-XX:TieredStopAtLevel=1 -c -0 -M -f "${CHERI_JNI_LIB}/boot.jar" -C "${boot}" org -C "${boot}" java
  DEPENDS "${jars}/cheri-jni.jar" ${checks}
  VERBATIM)
add_custom_target(jars ALL DEPENDS "${jars}/cheri-jni.jar" "${CHERI_JNI_LIB}/boot.jar")

# An installation carries a repository of the jars, with their sources and Javadoc, for build tools to read.
# jvm/bundle adds the agent.
set(javadoc "${CHERI_JNI_MAVEN}/org/cherijni/cheri-jni/${PROJECT_VERSION}/cheri-jni-${PROJECT_VERSION}-javadoc.jar")
add_custom_command(
  OUTPUT "${javadoc}"
  COMMAND ${CHERI_JNI_MVN} deploy -Dmaven.install.skip "-DaltDeploymentRepository=cheri-jni::file:${CHERI_JNI_MAVEN}"
  DEPENDS jars "${jars}/cheri-jni.jar"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building the Maven repository, with sources and Javadoc"
  VERBATIM)
add_custom_target(maven_jars DEPENDS "${javadoc}")

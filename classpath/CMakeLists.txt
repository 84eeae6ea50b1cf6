file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.java ../annotations/src/*.java)
set(jars "${CMAKE_BINARY_DIR}/share/java")
add_custom_command(
  OUTPUT "${jars}/cheri-jni.jar" "${jars}/cheri-jni-annotations.jar"
  COMMAND "${CMAKE_COMMAND}" -E env "JAVA_HOME=${CHERI_JNI_JDK}" "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -Djansi.noreset=true"
          mvn -B -q package -Dmaven.test.skip
  COMMAND "${CMAKE_COMMAND}" -E copy classpath/target/cheri-jni-${PROJECT_VERSION}.jar "${jars}/cheri-jni.jar"
  COMMAND "${CMAKE_COMMAND}" -E copy annotations/target/cheri-jni-annotations-${PROJECT_VERSION}.jar
          "${jars}/cheri-jni-annotations.jar"
  DEPENDS ${sources} pom.xml ../annotations/pom.xml ../pom.xml
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building the jars with Maven"
  VERBATIM)
add_custom_target(jars ALL DEPENDS "${jars}/cheri-jni.jar")

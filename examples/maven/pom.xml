<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId>
  <artifactId>checksum</artifactId>
  <version>1.0</version>

  <properties>
    <!-- Where cheri-jni is installed. Override it with -Dcheri-jni.home=DIR. -->
    <cheri-jni.home>/opt/cheri-jni</cheri-jni.home>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <!-- JaCoCo puts its agent here. -->
    <argLine/>
  </properties>

  <repositories>
    <repository>
      <id>cheri-jni</id>
      <url>file:${cheri-jni.home}/share/cheri-jni/maven</url>
    </repository>
  </repositories>

  <dependencies>
    <dependency>
      <groupId>org.cherijni</groupId>
      <artifactId>cheri-jni</artifactId>
      <version>0.1.0</version>
    </dependency>
    <!-- The agent as one file, which Surefire's argLine names. -->
    <dependency>
      <groupId>org.cherijni</groupId>
      <artifactId>cheri-jni-agent</artifactId>
      <version>0.1.0</version>
      <classifier>linux-x86_64</classifier>
      <type>so</type>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.14.2</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <!-- Compiles the C into the jar, where the agent finds it with no path= option. -->
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <version>3.5.0</version>
        <executions>
          <execution>
            <phase>compile</phase>
            <goals>
              <goal>exec</goal>
            </goals>
            <configuration>
              <executable>${cheri-jni.home}/bin/cheri-jni</executable>
              <!-- The plugin creates this folder. -->
              <workingDirectory>${project.build.outputDirectory}/META-INF/cheri-jni</workingDirectory>
              <arguments>
                <argument>cc</argument>
                <argument>-O2</argument>
                <argument>${project.basedir}/src/main/c/checksum.c</argument>
                <argument>-o</argument>
                <argument>checksum.sandbox</argument>
              </arguments>
            </configuration>
          </execution>
        </executions>
      </plugin>

      <!-- Runs the tests with sandboxes, and with any agent that another plugin has put in argLine. -->
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.2</version>
        <configuration>
          <argLine>@{argLine} "-agentpath:${settings.localRepository}/org/cherijni/cheri-jni-agent/0.1.0/cheri-jni-agent-0.1.0-linux-x86_64.so=timeout=30s"</argLine>
        </configuration>
      </plugin>

      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <!-- javac does not look for plug-ins on the module path. Ours makes @Sandbox fail in a JVM with no sandboxes. -->
        <configuration>
          <annotationProcessorPaths>
            <path>
              <groupId>org.cherijni</groupId>
              <artifactId>cheri-jni</artifactId>
              <version>0.1.0</version>
            </path>
          </annotationProcessorPaths>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
      </plugin>
    </plugins>
  </build>
</project>

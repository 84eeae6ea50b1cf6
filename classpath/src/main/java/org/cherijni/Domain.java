package org.cherijni;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * Jars and their native libraries, which can be stopped, replaced and accounted for as one.
 *
 * <p>A domain has a class loader, sandboxes and a policy of its own. It sees the JDK and the classes that are shared
 * with it, and is reached only through {@link Capability capabilities}. It contains faults, and not hostile bytecode.
 *
 * <pre>{@code
 * try (Domain domain = Domain.builder("codec").jars(jar).share(Codec.class).policy("timeout=5s").start()) {
 *   Codec codec = domain.create(Codec.class, "com.example.NativeCodec").get();
 *   byte[] packed = codec.pack(bytes);
 * }
 * }</pre>
 */
public final class Domain implements AutoCloseable {
  private final String name;
  private final List<Path> jars;
  private final List<Path> libraryDirectories;
  private final SharedClasses shared;
  private final String policy;
  private final DomainAccount account = new DomainAccount();
  private volatile DomainRun run;

  private Domain(Builder builder) {
    name = builder.name;
    jars = List.copyOf(builder.jars);
    libraryDirectories = List.copyOf(builder.libraryDirectories);
    shared = new SharedClasses(builder.shared);
    policy = builder.policy;
  }

  /**
   * Begins to describe a domain.
   *
   * @param name what messages call it. Its sandboxes are called {@code NAME/SANDBOX}.
   * @return a description with no jars, no shared classes and no grants
   */
  public static Builder builder(String name) {
    return new Builder(name);
  }

  /** {@return the name that it was given} */
  public String name() {
    return name;
  }

  /** {@return whether it has not been terminated since it was last started} */
  public boolean isRunning() {
    return run.isRunning();
  }

  /**
   * Starts a terminated domain again, with new classes and new sandboxes. Its jars and policy files are read anew.
   * Capabilities from before stay revoked.
   *
   * @throws IllegalStateException if it is running
   * @throws IllegalArgumentException if a jar or a directory is missing, or the policy is wrong
   * @throws SecurityException without {@code RuntimePermission("setSandboxPolicy")}
   */
  public synchronized void start() {
    Sandboxes.require("setSandboxPolicy");
    if (run != null && run.isRunning()) {
      throw new IllegalStateException(this + " is running. Terminate it first.");
    }
    run = new DomainRun(name, account, shared, existing(jars), existing(libraryDirectories), policy);
  }

  /**
   * Makes an object in the domain, with a public constructor that takes no arguments.
   *
   * @param <T> the interface
   * @param type a shared interface, or one of the JDK's
   * @param className a public class in the domain's jars that implements it
   * @return the capability for the new object
   * @throws DomainException if there is no such class, or it cannot be made. The cause is a copy of what was thrown.
   * @throws RevokedException if the domain has been terminated
   */
  public <T> Capability<T> create(Class<T> type, String className) {
    return run.create(type, Objects.requireNonNull(className, "className"));
  }

  /**
   * Revokes the domain's capabilities, ends its native calls, frees its sandboxes and interrupts the threads that are
   * in it. It does not wait for them: their callers get a {@link RevokedException} as they leave. Terminating a domain
   * again does nothing.
   *
   * @throws SecurityException without {@code RuntimePermission("resetSandbox")}
   */
  public void terminate() {
    Sandboxes.require("resetSandbox");
    run.terminate();
  }

  /** The same as {@link #terminate}. */
  @Override
  public void close() {
    terminate();
  }

  /** {@return what the domain has used since it was first started, and what it holds now} */
  public DomainStatistics statistics() {
    return run.statistics();
  }

  @Override
  public String toString() {
    return "domain \"" + name + '"';
  }

  // A class loader would pass over a missing jar in silence.
  private List<Path> existing(List<Path> paths) {
    List<Path> real = new ArrayList<>();
    for (Path path : paths) {
      if (!Files.isReadable(path)) {
        throw new IllegalArgumentException(this + ": " + path + " does not exist, or cannot be read");
      }
      try {
        real.add(path.toRealPath());
      } catch (IOException e) {
        throw new IllegalArgumentException(this + ": cannot resolve " + path, e);
      }
    }
    return real;
  }

  /** Describes a domain. It may start several, which then share nothing. */
  public static final class Builder {
    private final String name;
    private final List<Path> jars = new ArrayList<>();
    private final List<Path> libraryDirectories = new ArrayList<>();
    private final List<Class<?>> shared = new ArrayList<>();
    private String policy = "";

    private Builder(String name) {
      if (!name.matches("[\\p{L}\\p{N}._-]{1,100}")) {
        throw new IllegalArgumentException("a domain's name has 1 to 100 letters, digits, dots, dashes or underscores");
      }
      this.name = name;
    }

    /**
     * Adds to the domain's class path.
     *
     * @param paths jars, or directories of classes
     * @return this
     */
    public Builder jars(Path... paths) {
      jars.addAll(List.of(paths));
      return this;
    }

    /**
     * Adds directories that the domain's {@code System.loadLibrary} searches before {@code java.library.path}.
     *
     * @param directories the directories
     * @return this
     */
    public Builder libraries(Path... directories) {
      libraryDirectories.addAll(List.of(directories));
      return this;
    }

    /**
     * Lets the domain see some of the application's classes, in place of any with the same names in its jars. Every
     * class that their public members mention must be shared too, unless it is the JDK's.
     *
     * @param classes interfaces for capabilities, and the classes of their arguments, results and exceptions
     * @return this
     */
    public Builder share(Class<?>... classes) {
      shared.addAll(List.of(classes));
      return this;
    }

    /**
     * Sets the policy of the domain's sandboxes. They get none of the grants of the JVM's own flag, and every library
     * that the domain loads is sandboxed.
     *
     * @param options as after {@code -Xsandbox-jni:}, such as {@code "write=data,memory=1G"} or {@code
     *     "policy=tenant.toml"}
     * @return this
     */
    public Builder policy(String options) {
      policy = Objects.requireNonNull(options, "options");
      return this;
    }

    /**
     * Makes the domain and starts it. That runs none of its code.
     *
     * @return the domain
     * @throws IllegalStateException if the JVM was started without {@code -Xsandbox-jni}
     * @throws IllegalArgumentException if a jar, a directory or a shared class is missing, or the policy is wrong
     */
    public Domain start() {
      Domain domain = new Domain(this);
      domain.start();
      return domain;
    }
  }
}

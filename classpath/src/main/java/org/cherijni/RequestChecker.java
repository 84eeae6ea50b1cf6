package org.cherijni;

import java.io.FilePermission;
import java.net.SocketPermission;
import java.nio.charset.StandardCharsets;
import java.security.AccessControlContext;
import java.security.AccessController;
import java.security.CodeSigner;
import java.security.CodeSource;
import java.security.Permission;
import java.security.PrivilegedAction;
import java.security.ProtectionDomain;

/** Puts sandboxes' requests to the security manager, where the JDK has one, and to the application's policy. */
@SuppressWarnings("removal")
final class RequestChecker {
  private final SandboxPolicy policy;

  /** The agent makes one with no policy. */
  RequestChecker(SandboxPolicy policy) {
    this.policy = policy;
  }

  /** Throws SecurityException unless the caller has the runtime permission of this name. */
  static void check(String permission) {
    SecurityManager manager = System.getSecurityManager();
    if (manager != null) {
      manager.checkPermission(new RuntimePermission(permission));
    }
  }

  /** Called by the agent, which takes an exception for a refusal. */
  boolean permits(byte[] sandbox, int kind, byte[] target) {
    SandboxRequest request = new SandboxRequest(decode(sandbox), SandboxRequest.Kind.values()[kind], decode(target));
    SecurityManager manager = System.getSecurityManager();
    Permission permission = manager == null ? null : permissionFor(request);
    if (permission != null) {
      checkForSandbox(manager, permission);
    }
    return policy == null || policy.permits(request);
  }

  /**
   * A stack with no caller, as for a library's own thread, would have every permission. Such a request is judged as
   * from code of no known origin.
   */
  private static void checkForSandbox(SecurityManager manager, Permission permission) {
    String self = RequestChecker.class.getName();
    if (StackWalker.getInstance().walk(frames -> frames.anyMatch(frame -> !frame.getClassName().equals(self)))) {
      manager.checkPermission(permission);
      return;
    }
    ProtectionDomain unknown = new ProtectionDomain(new CodeSource(null, (CodeSigner[]) null), null, null, null);
    PrivilegedAction<Void> check = () -> {
      manager.checkPermission(permission);
      return null;
    };
    AccessController.doPrivileged(check, new AccessControlContext(new ProtectionDomain[] {unknown}));
  }

  private static Permission permissionFor(SandboxRequest request) {
    return switch (request.kind()) {
      case SYSTEM_CALL -> new RuntimePermission("syscall");
      case READ_PATH -> new FilePermission(request.target(), "read");
      case WRITE_PATH -> new FilePermission(request.target(), "write");
      case READ_DESCRIPTOR -> new RuntimePermission("readFileDescriptor");
      case WRITE_DESCRIPTOR -> new RuntimePermission("writeFileDescriptor");
      case CONNECT -> new SocketPermission(request.target(), "connect");
      case LISTEN -> new SocketPermission(request.target(), "listen");
      case JAVA_MEMBER -> null; // A member makes its own checks when it runs.
    };
  }

  private static String decode(byte[] text) {
    return new String(text, StandardCharsets.UTF_8);
  }
}

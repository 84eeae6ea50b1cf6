package org.cherijni.tests.hooks;

import org.cherijni.Sandbox;

/** Each gives its result, or -errno. */
final class Requests {
  static final int EACCES = 13;

  private Requests() {}

  @Sandbox(SandboxClass = "requests") static native int getpid();
  @Sandbox(SandboxClass = "requests") static native int open(String path, boolean forWriting);
  @Sandbox(SandboxClass = "requests") static native int openForBoth(String path);
  @Sandbox(SandboxClass = "requests") static native int openOnOwnThread(String path); // Process sandboxes only.
  @Sandbox(SandboxClass = "requests") static native int read(int descriptor);
  @Sandbox(SandboxClass = "requests") static native int write(int descriptor);
}

package org.cherijni.tests.binding;

import java.util.concurrent.CompletableFuture;
import org.cherijni.Sandbox;

/** JNI_OnLoad needs the class Late, whose initialiser calls the sandbox once another thread is in JNI_OnLoad. */
final class Entangled {
  static final CompletableFuture<Void> INITIALISING = new CompletableFuture<>();
  private static final CompletableFuture<Void> LOADING = new CompletableFuture<>();

  static final class Late {
    static final int FIRST;

    static {
      INITIALISING.complete(null);
      LOADING.join();
      FIRST = count();
    }
  }

  private Entangled() {}

  @Sandbox(SandboxClass = "entangled") static native int count();

  private static int onLoad() {
    LOADING.complete(null);
    return Late.FIRST;
  }
}

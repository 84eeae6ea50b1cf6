package org.cherijni.examples;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.cherijni.Sandbox;

/**
 * zlib, from its unmodified source. Each method reads {@code length} bytes from the start of one direct buffer, writes
 * from the start of another, and says how much it wrote.
 */
public final class Zlib {
  private Zlib() {}

  /** Makes one gzip member. */
  @Sandbox(scope = Sandbox.Scope.Global, SandboxClass = "zlib")
  public static native int gzip(ByteBuffer input, int length, ByteBuffer output) throws IOException;

  /** Expands one gzip member. Its input may be hostile, so each call has a sandbox of its own. */
  @Sandbox(scope = Sandbox.Scope.Method, SandboxClass = "zlib")
  public static native int gunzip(ByteBuffer input, int length, ByteBuffer output) throws IOException;

  /** The same in the Global sandbox, for input of your own making. */
  @Sandbox(scope = Sandbox.Scope.Global, SandboxClass = "zlib")
  public static native int gunzipTrusted(ByteBuffer input, int length, ByteBuffer output) throws IOException;
}

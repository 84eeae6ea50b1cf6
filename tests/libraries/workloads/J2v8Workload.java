package workloads;

import static workloads.Workloads.expectFailure;

import com.eclipsesource.v8.JavaCallback;
import com.eclipsesource.v8.V8;
import com.eclipsesource.v8.V8ArrayBuffer;
import java.nio.ByteBuffer;

/** Runs JavaScript in V8, which compiles it, calls back, and shares a buffer with Java. */
public class J2v8Workload {
  public static void main(String[] args) {
    V8 v8 = V8.createV8Runtime();
    v8.registerJavaMethod((JavaCallback) (receiver, values) -> values.getString(0).toUpperCase(), "shout");
    System.out.println(v8.executeStringScript("shout('caf\u00e9 ' + [3, 1, 2].sort())").hashCode());
    System.out.println(v8.executeIntegerScript("var s = 0; for (var i = 0; i < 1e6; i++) s = (s * 31 + i) | 0; s"));

    V8ArrayBuffer shared = new V8ArrayBuffer(v8, 64);
    ByteBuffer bytes = shared.getBackingStore().put(0, (byte) 20);
    v8.add("shared", shared);
    v8.executeVoidScript("var view = new Int8Array(shared); view[1] = view[0] + 1");
    System.out.println("shared " + bytes.get(1));
    expectFailure("thrown", () -> v8.executeScript("null.x"));
    expectFailure("too deep", () -> v8.executeScript("(function f() { f(); })()"));
    v8.release(false);
  }
}

package workloads;

import static io.github.kawamuray.wasmtime.WasmValType.I32;
import static workloads.Workloads.expectFailure;

import io.github.kawamuray.wasmtime.Extern;
import io.github.kawamuray.wasmtime.Func;
import io.github.kawamuray.wasmtime.Instance;
import io.github.kawamuray.wasmtime.Module;
import io.github.kawamuray.wasmtime.Store;
import io.github.kawamuray.wasmtime.WasmFunctions;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.List;

/** Runs WebAssembly in Wasmtime, which compiles it, reserves gigabytes for its memory, and catches traps as signals. */
public class WasmtimeWorkload {
  private static final String MODULE = "(module (import \"\" \"twice\" (func $twice (param i32) (result i32)))"
      + "(memory (export \"memory\") 1) (data (i32.const 16) \"\\07\")"
      + "(func (export \"load\") (param i32) (result i32) (call $twice (i32.load (local.get 0))))"
      + "(func (export \"divide\") (param i32) (result i32) (i32.div_u (i32.const 84) (local.get 0))))";

  public static void main(String[] args) {
    try (Store<Void> store = Store.withoutData();
        Module module = new Module(store.engine(), MODULE.getBytes(StandardCharsets.US_ASCII));
        Func twice = WasmFunctions.wrap(store, I32, I32, n -> 2 * n);
        Instance instance = new Instance(store, module, List.of(Extern.fromFunc(twice)))) {
      var load = WasmFunctions.func(store, instance.getFunc(store, "load").orElseThrow(), I32, I32);
      var divide = WasmFunctions.func(store, instance.getFunc(store, "divide").orElseThrow(), I32, I32);
      ByteBuffer memory = instance.getMemory(store, "memory").orElseThrow().buffer(store);
      memory.order(ByteOrder.LITTLE_ENDIAN).putInt(8, 21);
      System.out.println("loaded " + load.call(8) + " " + load.call(16) + " " + memory.get(16));
      expectFailure("out of bounds", () -> load.call(1 << 20));
      expectFailure("by zero", () -> divide.call(0));
      System.out.println("divided " + divide.call(2));
    }
  }
}

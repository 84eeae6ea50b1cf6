package org.cherijni.bench;

import java.lang.invoke.MethodHandle;
import java.lang.reflect.Array;
import java.nio.file.Path;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;

/** Calls through the foreign-function API. This is compiled for JDK 17, so it links by reflection. */
@State(Scope.Benchmark)
public class Downcalls {
  private static final MethodHandle EMPTY = link("empty");

  @Param("1") public int size;

  private static Class<?> api(String name) throws ClassNotFoundException {
    return Class.forName("java.lang.foreign." + name);
  }

  private static MethodHandle link(String name) {
    boolean isCapability = Variant.current() == Variant.CAPABILITY;
    Path file = Path.of("build/bench", isCapability ? "capability/downcalls.sandbox" : "plain/libdowncalls.so");
    try {
      Object arena = api("Arena").getMethod("global").invoke(null);
      Object lookup =
          api("SymbolLookup").getMethod("libraryLookup", Path.class, api("Arena")).invoke(null, file, arena);
      Object symbol = api("SymbolLookup").getMethod("findOrThrow", String.class).invoke(lookup, name);
      Object layouts = Array.newInstance(api("MemoryLayout"), 0);
      Object type = api("FunctionDescriptor").getMethod("ofVoid", layouts.getClass()).invoke(null, layouts);
      Object options = Array.newInstance(api("Linker$Option"), 0);
      return (MethodHandle) api("Linker")
          .getMethod("downcallHandle", api("MemorySegment"), api("FunctionDescriptor"), options.getClass())
          .invoke(api("Linker").getMethod("nativeLinker").invoke(null), symbol, type, options);
    } catch (ReflectiveOperationException failure) {
      throw new IllegalStateException("this needs JDK 25", failure);
    }
  }

  @Benchmark
  public void empty() throws Throwable {
    EMPTY.invokeExact();
  }
}

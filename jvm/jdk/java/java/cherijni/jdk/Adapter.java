package java.cherijni.jdk;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;

/** Serves the native methods of one library. Thread-safe. */
abstract class Adapter {
  private static final Map<Long, Adapter> ALL = new ConcurrentHashMap<>();

  final long library;
  private final Map<Class<?>, Map<String, Function>> functions = new ConcurrentHashMap<>();
  private final List<Call> setUpCalls = new CopyOnWriteArrayList<>();
  private final Map<Long, GuestObject> handles = new ConcurrentHashMap<>();
  private final AtomicLong lastHandle = new AtomicLong();
  private volatile Instance latest;

  Adapter(long library) {
    this.library = library;
  }

  static Adapter of(String name, long library) {
    if (!ALL.containsKey(library)) {
      ALL.putIfAbsent(library, switch (name) {
        case "fonts" -> new Fonts(library);
        case "jpeg" -> new Jpeg(library);
        case "lcms" -> new Lcms(library);
        case "zip" -> new Zip(library);
        default -> throw new IllegalArgumentException(name);
      });
    }
    return ALL.get(library);
  }

  /** Does what the JDK's function would. If it throws {@link Replaced}, it is given the same call again. */
  abstract long serve(Call call) throws Exception;

  /** Has each instance make this call before its next. So a class's initialiser cannot fail with the sandbox. */
  final long setUpWith(Call call) {
    setUpCalls.add(call);
    return 0;
  }

  /** Gives the running instance, set up. */
  final Instance instance() {
    Instance instance = latest;
    if (instance == null || instance.hasEnded) {
      instance = adopt(Agent.start(library));
    }
    // These calls only look members up, so threads may race to make them.
    for (int made = instance.setUpCallsMade; made < setUpCalls.size(); instance.setUpCallsMade = ++made) {
      instance.run(setUpCalls.get(made));
    }
    return instance;
  }

  private synchronized Instance adopt(long number) {
    if (latest == null || latest.number < number) {
      latest = new Instance(this, number);
    }
    return latest;
  }

  final Function function(Class<?> owner, String name) {
    if (!functions.containsKey(owner)) {
      functions.putIfAbsent(owner, new ConcurrentHashMap<>());
    }
    Map<String, Function> known = functions.get(owner);
    Function function = known.get(name);
    if (function == null) {
      function = Agent.find(library, owner, name);
      known.put(name, function);
    }
    return function;
  }

  final Function helper(String name) {
    return function(Helpers.CLASS, name);
  }

  /** Gives what the JDK holds in place of a pointer. It is negative, as no address is, and never names another. */
  final long handleFor(GuestObject object) {
    long handle = lastHandle.decrementAndGet();
    handles.put(handle, object);
    return handle;
  }

  final GuestObject objectOf(long handle) {
    GuestObject object = handles.get(handle);
    if (object == null) {
      throw new IllegalStateException("the native object has been disposed of");
    }
    return object;
  }

  /** Ends a handle, and frees its object. More often does no harm. */
  final long dispose(long handle) {
    GuestObject object = handles.remove(handle);
    if (object != null) {
      object.free();
    }
    return 0;
  }

  /** Throws a SandboxException. */
  final Error lost(String what) {
    Agent.throwLost(library, what);
    throw new AssertionError(what);
  }
}

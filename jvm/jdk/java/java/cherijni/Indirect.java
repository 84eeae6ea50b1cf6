package java.cherijni;

import java.lang.StackWalker.StackFrame;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.Buffer;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.stream.Stream;

/** Applies the steps of {@link Site} to calls through method handles and through reflection. */
final class Indirect {
  private static final Map<Executable, Site> SITES = new ConcurrentHashMap<>();
  private static final Map<String, Method> CHECKS = new ConcurrentHashMap<>();

  private Indirect() {}

  /** Gives the arguments to call with. A check's exception comes wrapped, as the method's own would. */
  static Object[] before(int half, Executable method, Object receiver, Object[] arguments)
      throws ReflectiveOperationException {
    if (receiver instanceof StackWalker && method.getName().equals("walk") && arguments != null
        && arguments.length == 1 && arguments[0] instanceof Function<?, ?> walk) {
      return new Object[] {withoutAddedMethods(walk)};
    }
    Site site = siteOf(method);
    List<Object> values = site == null ? null : valuesOf(method, receiver, arguments);
    if (values == null) {
      return arguments;
    }
    for (Site.Step step : site.steps) {
      if (step.target() != Site.RESULT) {
        values.set(step.target(), run(half, site, step, values, null));
      }
    }
    return values.subList(hasReceiver(method) ? 1 : 0, values.size()).toArray();
  }

  // A class that counts frames to find its caller does not expect the method that makes this call for it.
  @SuppressWarnings("unchecked")
  private static Function<Stream<StackFrame>, ?> withoutAddedMethods(Function<?, ?> walk) {
    return frames
        -> ((Function<Stream<StackFrame>, ?>) walk)
               .apply(frames.filter(frame -> !frame.getMethodName().startsWith("checked$")));
  }

  static Object after(int half, Executable method, Object receiver, Object[] arguments, Object result)
      throws ReflectiveOperationException {
    Site site = siteOf(method);
    if (site == null || site.lastStep().target() != Site.RESULT) {
      return result;
    }
    return run(half, site, site.lastStep(), valuesOf(method, receiver, arguments), result);
  }

  // Null if the JDK is going to refuse the call.
  private static List<Object> valuesOf(Executable method, Object receiver, Object[] arguments) {
    List<Object> values = new ArrayList<>(arguments == null ? List.of() : Arrays.asList(arguments));
    if (values.size() != method.getParameterCount()) {
      return null;
    }
    if (hasReceiver(method)) {
      values.add(0, receiver);
    }
    return values;
  }

  private static Object run(int half, Site site, Site.Step step, List<Object> values, Object result)
      throws ReflectiveOperationException {
    List<Object> inputs = new ArrayList<>(List.of(half));
    for (int input : step.inputs()) {
      inputs.add(input == Site.RESULT ? result : values.get(input));
    }
    if (step.size() != 0) {
      inputs.add(step.size());
    }
    return checkOf(site, step).invoke(null, inputs.toArray());
  }

  static MethodHandle guard(int half, MethodHandle handle) throws ReflectiveOperationException {
    Member member = memberOf(handle);
    if (member instanceof Field && member.getDeclaringClass() == Buffer.class) {
      String name = handle.type().returnType() == void.class ? "set" : "get";
      return guard(half, handle, new Site("java/nio/Buffer", name, handle.type().descriptorString()));
    }
    Site site = member instanceof Executable method ? siteOf(method) : null;
    return site == null ? handle : guard(half, handle, site);
  }

  static MethodHandle guardBound(int half, MethodHandle handle, Object receiver, String name)
      throws ReflectiveOperationException {
    MethodHandle unbound = MethodHandles.dropArguments(handle, 0, receiver.getClass());
    Site site = new Site(internalName(receiver.getClass()), name, unbound.type().descriptorString());
    return site.steps.isEmpty() ? handle
                                : guard(half, unbound, site).bindTo(receiver).withVarargs(handle.isVarargsCollector());
  }

  /** For one that VarHandle.toMethodHandle has made. */
  static MethodHandle guardAccess(int half, MethodHandle handle) throws ReflectiveOperationException {
    MethodHandle withReceiver = MethodHandles.dropArguments(handle, 0, Object.class);
    Site site = new Site("java/lang/invoke/VarHandle", "access", withReceiver.type().descriptorString());
    return site.steps.isEmpty() ? handle : guard(half, withReceiver, site).bindTo(null);
  }

  private static MethodHandle guard(int half, MethodHandle original, Site site) throws ReflectiveOperationException {
    MethodType type = original.type();
    MethodHandle guarded = original.asFixedArity();
    for (Site.Step step : site.steps) {
      MethodHandle check =
          MethodHandles.insertArguments(MethodHandles.lookup().unreflect(checkOf(site, step)), 0, half);
      if (step.size() != 0) {
        check = MethodHandles.insertArguments(check, step.inputs().length, (long) step.size());
      }
      // The value that the step replaces goes in front of the arguments. RESULT is -1, so it is the first then.
      Class<?> value = step.target() == Site.RESULT ? type.returnType() : type.parameterType(step.target());
      MethodType withValue = type.insertParameterTypes(0, value);
      if (step.target() == Site.RESULT) {
        guarded = MethodHandles.foldArguments(select(check, withValue, step.inputs(), 1), guarded);
      } else {
        int[] order = new int[type.parameterCount()];
        for (int index = 0; index < order.length; index++) {
          order[index] = index == step.target() ? 0 : index + 1;
        }
        guarded = MethodHandles.foldArguments(MethodHandles.permuteArguments(guarded, withValue, order),
            select(check, type.changeReturnType(value), step.inputs(), 0));
      }
    }
    return guarded.withVarargs(original.isVarargsCollector());
  }

  // Gives a handle of that type, which passes `check` the arguments at `inputs`, each moved by `shift`.
  private static MethodHandle select(MethodHandle check, MethodType type, int[] inputs, int shift) {
    int[] order = new int[inputs.length];
    Class<?>[] types = new Class<?>[inputs.length];
    for (int index = 0; index < inputs.length; index++) {
      order[index] = inputs[index] + shift;
      types[index] = type.parameterType(order[index]);
    }
    return MethodHandles.permuteArguments(check.asType(MethodType.methodType(type.returnType(), types)), type, order);
  }

  @SuppressWarnings("removal")
  private static Member memberOf(MethodHandle handle) {
    return AccessController.doPrivileged(new PrivilegedAction<>() {
      @Override
      public Member run() {
        try {
          return MethodHandles.reflectAs(Member.class, handle);
        } catch (IllegalArgumentException | InternalError notOfOneMember) {
          return null;
        }
      }
    });
  }

  // Null if it needs no checks.
  private static Site siteOf(Executable method) {
    if (method == null || method.getDeclaringClass().getModule().getLayer() != ModuleLayer.boot()) {
      return null;
    }
    Site site = SITES.get(method);
    if (site == null) {
      Class<?> owner = method.getDeclaringClass();
      Class<?> result = method instanceof Method known ? known.getReturnType() : owner;
      MethodType type = MethodType.methodType(result, method.getParameterTypes());
      String descriptor = (hasReceiver(method) ? type.insertParameterTypes(0, owner) : type).descriptorString();
      site = new Site(internalName(owner), method instanceof Method ? method.getName() : "<init>", descriptor);
      SITES.put(method, site);
    }
    return site.steps.isEmpty() ? null : site;
  }

  private static Method checkOf(Site site, Site.Step step) throws NoSuchMethodException {
    String key = step.check() + site.descriptorOf(step);
    Method check = CHECKS.get(key);
    if (check == null) {
      List<Class<?>> types = new ArrayList<>(List.of(int.class));
      for (int input : step.inputs()) {
        String type = site.typeOf(input);
        types.add(type.equals("J") ? long.class : type.equals("I") ? int.class : Object.class);
      }
      if (step.size() != 0) {
        types.add(long.class);
      }
      check = Checks.class.getMethod(step.check(), types.toArray(new Class<?>[0]));
      CHECKS.put(key, check);
    }
    return check;
  }

  private static boolean hasReceiver(Executable method) {
    return method instanceof Method && !Modifier.isStatic(method.getModifiers());
  }

  private static String internalName(Class<?> type) {
    return type.getName().replace('.', '/');
  }
}

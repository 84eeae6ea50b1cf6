package org.cherijni.tests.domains;

import java.lang.ref.WeakReference;
import org.cherijni.Capability;
import org.cherijni.Domain;
import org.cherijni.tests.support.Environment;

/** Domains that run PlugIn, from the tests' own classes. */
final class Domains {
  private Domains() {}

  static Domain.Builder builder(String name, String... options) {
    return Domain.builder(name)
        .jars(Environment.BUILD.resolve("tests/classes"))
        .libraries(Environment.plainLibrary("plug_in").getParent())
        .share(Service.classes())
        .policy("path=" + Environment.KIND.classes() + "," + String.join(",", options));
  }

  static Service service(Domain domain) {
    return domain.create(Service.class, PlugIn.class.getName()).get();
  }

  static Runnable runnable(Runnable target) {
    return Capability.of(Runnable.class, target).get();
  }

  /** The domain's class loader, as a call from it finds it on the stack. */
  static WeakReference<ClassLoader> loaderOf(Service service) {
    ClassLoader[] found = new ClassLoader[1];
    service.runThenCall(runnable(() -> found[0] = loaderOnStack()), Service.Action.COUNT);
    return new WeakReference<>(found[0]);
  }

  private static ClassLoader loaderOnStack() {
    return StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE)
        .walk(frames -> frames.filter(frame -> frame.getClassName().equals(PlugIn.class.getName())).findFirst())
        .orElseThrow()
        .getDeclaringClass()
        .getClassLoader();
  }
}

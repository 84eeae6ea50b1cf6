package org.cherijni.scan;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Pairs methods with libraries, says which are sandboxed, and works out the flag that sandboxes the rest. */
final class Verdict {
  static final String FLAG = "-Xsandbox-jni";
  private static final String SHIPPED_CLASSES = "META-INF/cheri-jni/";

  /** {@code library} is null if the method is annotated, or if none was found. */
  record Method(NativeMethod declared, Status status, Library library) {}

  final Inventory inventory;
  final Map<Library, Status> libraries = new LinkedHashMap<>();
  final List<Method> methods = new ArrayList<>();

  private final Policy policy;
  private final Set<String> sandboxClasses;
  private final Set<String> options = new LinkedHashSet<>();

  Verdict(Inventory inventory, Policy policy) {
    this.inventory = inventory;
    this.policy = policy;
    sandboxClasses = inventory.methods.stream()
                         .filter(method -> method.sandboxClass() != null)
                         .map(method -> "lib" + method.sandboxClass() + ".so")
                         .collect(Collectors.toSet());
    if (!policy.options().isEmpty()) {
      options.add(policy.options());
    }
    inventory.sandboxFiles.forEach(this::suggestPath);
    inventory.libraries.forEach(library -> libraries.put(library, judge(library)));
    inventory.methods.forEach(method -> methods.add(judge(method)));
  }

  boolean passes() {
    return libraries.values().stream().allMatch(Status::passes)
        && methods.stream().allMatch(method -> method.status.passes());
  }

  /** The user's options, and those that are missing. Null if there is nothing to sandbox. */
  String flag() {
    if (options.isEmpty()) {
      return sandboxClasses.isEmpty() ? null : FLAG;
    }
    return FLAG + ":" + String.join(",", options);
  }

  private Status judge(Library library) {
    if (isOnlyASandboxClass(library)) {
      suggestPath(library.place);
      return Status.SANDBOXED;
    }
    Policy.Answer answer = policy.answers().get(library);
    // Sandboxing a library that Java reaches some other way would only stop it from loading.
    if (!answer.status().passes() && library.usesJni()) {
      options.add("libs=" + answer.glob());
    }
    return answer.status();
  }

  private boolean isOnlyASandboxClass(Library library) {
    return sandboxClasses.contains(library.place.fileName())
        && (!library.place.isPacked() || library.place.folder().endsWith(SHIPPED_CLASSES))
        && inventory.methods.stream().noneMatch(method -> method.sandboxClass() == null && library.exports(method));
  }

  private void suggestPath(Place sandboxClass) {
    if (!sandboxClass.isPacked() && !sandboxClass.folder().endsWith(SHIPPED_CLASSES)) {
      String folder = sandboxClass.folder().isEmpty() ? "." : sandboxClass.folder().replaceFirst("(?<=.)/$", "");
      String option = "path=" + folder.replaceAll("[,\\\\]", "\\\\$0");
      if (!("," + policy.options() + ",").contains("," + option + ",")) {
        options.add(option);
      }
    }
  }

  // Where several libraries would do, any of them may be the one that loads, so the worst decides.
  private Method judge(NativeMethod method) {
    if (method.sandboxClass() != null) {
      return new Method(method, Status.SANDBOXED, null);
    }
    List<Library> candidates = inventory.libraries.stream().filter(library -> library.exports(method)).toList();
    if (candidates.isEmpty()) {
      candidates =
          inventory.libraries.stream()
              .filter(library -> library.isRelatedTo(method) && !sandboxClasses.contains(library.place.fileName()))
              .toList();
    }
    return candidates.stream()
        .max(Comparator.comparing(libraries::get))
        .map(library -> new Method(method, libraries.get(library), library))
        .orElse(new Method(method, policy.refusesOthers() ? Status.GUARDED : Status.UNKNOWN, null));
  }
}

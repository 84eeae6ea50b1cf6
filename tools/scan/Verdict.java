package org.cherijni.scan;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Pairs methods with libraries, says which are sandboxed, and works out the flag that sandboxes the rest. */
final class Verdict {
  static final String FLAG = "-Xsandbox-jni";
  private static final String SHIPPED_CLASSES = "META-INF/cheri-jni/";

  private static final String EVERYTHING = "libs=*";
  private static final int WORDS_OF_A_PROJECT = 2; // As in org.example.

  /** {@code library} is null unless it is among the files. {@code home} says in words where the method runs. */
  record Method(NativeMethod declared, Status status, Library library, String home) {}

  final Inventory inventory;
  final Map<Library, Status> libraries = new LinkedHashMap<>();

  /** Those that the application asks the system for, by their file names. */
  private final Map<String, Library> absent = new LinkedHashMap<>();

  /** Those of them that have its native methods, or that it calls through the foreign-function API. */
  final Map<String, Status> systemLibraries = new LinkedHashMap<>();

  final List<Method> methods = new ArrayList<>();

  private final Policy policy;
  private final Set<String> sandboxClasses;
  private final Set<String> options = new LinkedHashSet<>();

  Verdict(Inventory inventory, String given) throws IOException, InterruptedException, ScanException {
    this.inventory = inventory;
    for (Inventory.Load load : inventory.loads) {
      if (inventory.libraries.stream().noneMatch(library -> library.isCalled(load.fileName()))) {
        absent.putIfAbsent(load.fileName(), Library.named(load));
      }
    }
    policy = Policy.ask(given, Stream.concat(inventory.libraries.stream(), absent.values().stream()).toList());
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
    for (Inventory.Load load : inventory.loads) {
      if (load.isForeign() && absent.containsKey(load.fileName())) {
        judgeAbsent(load.fileName());
      }
    }
  }

  boolean passes() {
    return libraries.values().stream().allMatch(Status::passes)
        && systemLibraries.values().stream().allMatch(Status::passes)
        && methods.stream().allMatch(method -> method.status.passes());
  }

  /** The user's options, and those with which all would pass. Null if there is nothing to sandbox. */
  String flag() {
    boolean namesSuffice = methods.stream().noneMatch(method -> method.status == Status.UNKNOWN)
        && libraries.entrySet().stream().allMatch(entry -> entry.getValue().passes() || isCalled(entry.getKey()));
    if (namesSuffice) {
      return narrowFlag();
    }
    Stream<String> kept =
        options.stream().filter(option -> option.equals(policy.options()) || !option.startsWith("libs="));
    return FLAG + ":" + Stream.concat(kept, Stream.of(EVERYTHING)).collect(Collectors.joining(","));
  }

  /** The same, with a pattern for each library that Java is known to call. */
  String narrowFlag() {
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
    if (!answer.status().passes() && isCalled(library)) {
      options.add("libs=" + answer.glob());
    }
    return answer.status();
  }

  /** Any other is another library's dependency, or is loaded in a way that the scan cannot follow. */
  private boolean isCalled(Library library) {
    return library.usesJni() || isForeign(library);
  }

  /** Whether Java is likely to call it through the foreign-function API. */
  boolean isForeign(Library library) {
    return (library.place.isPacked() && inventory.foreignFunctionUsers.contains(library.place.archive()))
        || inventory.loads.stream().anyMatch(load -> load.isForeign() && library.isCalled(load.fileName()));
  }

  private Status judgeAbsent(String fileName) {
    Policy.Answer answer = policy.answers().get(absent.get(fileName));
    Status status = !answer.status().passes() && policy.others() == Status.GUARDED ? Status.GUARDED : answer.status();
    if (!status.passes()) {
      options.add("libs=" + answer.glob());
    }
    systemLibraries.put(fileName, status);
    return status;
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

  private Method judge(NativeMethod method) {
    if (method.sandboxClass() != null) {
      String home = "in sandbox \"" + method.sandboxClass() + "\", " + method.scope() + " scope";
      return new Method(method, Status.SANDBOXED, null, home);
    }
    String registrar = inventory.registrars.get(method.owner());
    Optional<Library> found = libraryOf(method).or(() -> libraryOfClass(registrar));
    if (found.isPresent()) {
      return new Method(method, libraries.get(found.get()), found.get(), "in " + found.get().place.fileName());
    }
    Optional<String> named = absentLibraryOf(method);
    if (named.isPresent()) {
      return new Method(method, judgeAbsent(named.get()), null, "in " + named.get() + ", if that is installed");
    }
    if (registrar != null) {
      return new Method(method, policy.others(), null,
          "that " + registrar.replace('/', '.') + " registers, whose library is not here");
    }
    return isForOtherPlatforms(method)
        ? new Method(method, Status.UNUSED, null, "whose library is only for other platforms")
        : new Method(method, policy.others(), null, "whose library is not here");
  }

  private Optional<Library> libraryOfClass(String owner) {
    return inventory.methods.stream().filter(each -> each.owner().equals(owner)).findFirst().flatMap(this::libraryOf);
  }

  // Where several libraries would do, any of them may be the one that loads, so the worst decides.
  private Optional<Library> libraryOf(NativeMethod method) {
    List<Library> candidates = inventory.libraries.stream().filter(library -> library.exports(method)).toList();
    if (candidates.isEmpty()) {
      candidates =
          inventory.libraries.stream()
              .filter(library -> library.isRelatedTo(method) && !sandboxClasses.contains(library.place.fileName()))
              .toList();
    }
    return candidates.stream().max(Comparator.comparing(libraries::get));
  }

  /** The one that the nearest classes of its project load, unless they load several. */
  private Optional<String> absentLibraryOf(NativeMethod method) {
    List<Inventory.Load> loads =
        inventory.loads.stream()
            .filter(load -> !method.place().isPacked() || method.place().archive().equals(load.place().archive()))
            .toList();
    int nearest = loads.stream().mapToInt(load -> method.closenessTo(load.owner())).max().orElse(0);
    List<String> names = loads.stream()
                             .filter(load -> method.closenessTo(load.owner()) == nearest)
                             .map(Inventory.Load::fileName)
                             .distinct()
                             .toList();
    return nearest >= WORDS_OF_A_PROJECT && names.size() == 1 ? Optional.of(names.get(0)).filter(absent::containsKey)
                                                              : Optional.empty();
  }

  /** Its project brings libraries for Linux, but those that are named after its package are all for other systems. */
  private boolean isForOtherPlatforms(NativeMethod method) {
    List<String> words = method.packageWords();
    if (words.size() <= WORDS_OF_A_PROJECT) {
      return false;
    }
    String last = words.get(words.size() - 1);
    String project = String.join("/", words.subList(0, WORDS_OF_A_PROJECT)) + "/";
    return inventory.otherPlatforms.stream().anyMatch(place -> place.fileName().contains(last))
        && inventory.libraries.stream().noneMatch(library -> library.place.fileName().contains(last))
        && inventory.libraries.stream().anyMatch(library -> library.serves(project));
  }
}

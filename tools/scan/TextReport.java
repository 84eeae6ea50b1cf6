package org.cherijni.scan;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The report for people. */
final class TextReport {
  /** Methods that share a line. */
  private record Group(Status status, Place archive, String owner, String home) {}

  private final Verdict verdict;
  private final List<String> lines = new ArrayList<>();

  private TextReport(Verdict verdict) {
    this.verdict = verdict;
  }

  static String of(Verdict verdict, boolean withMethods) {
    TextReport report = new TextReport(verdict);
    report.listLibraries();
    report.listMethods(withMethods);
    report.explain();
    report.conclude();
    return report.lines.stream().map(Text::printable).collect(Collectors.joining("\n", "", "\n"));
  }

  private void listLibraries() {
    Inventory inventory = verdict.inventory;
    lines.add("Native libraries: " + (inventory.libraries.size() + inventory.sandboxFiles.size())
        + (inventory.otherPlatforms.isEmpty() ? ""
                                              : ", and " + inventory.otherPlatforms.size() + " for other platforms"));
    inventory.sandboxFiles.forEach(file -> row(Status.SANDBOXED, file.toString()));
    verdict.libraries.forEach((library, status) -> row(status, library.place + use(library)));
    if (!verdict.systemLibraries.isEmpty()) {
      lines.add("Libraries that it asks the system for: " + verdict.systemLibraries.size());
      verdict.systemLibraries.forEach((name, status) -> row(status, name));
    }
  }

  private String use(Library library) {
    if (verdict.isForeign(library)) {
      return library.usesJni() ? " (JNI and the foreign-function API)" : " (foreign-function API)";
    }
    return library.usesJni() ? "" : " (no JNI)";
  }

  private void listMethods(boolean withMethods) {
    lines.add("Native methods: " + verdict.methods.size());
    Map<Group, List<NativeMethod>> groups = new LinkedHashMap<>();
    for (Verdict.Method method : verdict.methods) {
      NativeMethod declared = method.declared();
      boolean standsAlone = withMethods || declared.sandboxClass() != null;
      Group group =
          new Group(method.status(), declared.place().archive(), standsAlone ? declared.owner() : "", method.home());
      groups.computeIfAbsent(group, unused -> new ArrayList<>()).add(declared);
    }
    groups.forEach((group, methods) -> {
      String jar = group.status == Status.UNKNOWN && group.archive != null ? " (" + group.archive.fileName() + ")" : "";
      row(group.status, describe(methods) + " " + group.home + jar);
      if (withMethods) {
        methods.forEach(method -> row("", "  " + method.name() + method.descriptor()));
      }
    });
  }

  /** By their class, or else by the package that holds them all. */
  private static String describe(List<NativeMethod> methods) {
    NativeMethod first = methods.get(0);
    String count = Text.count(methods.size(), "method");
    long classes = methods.stream().map(NativeMethod::owner).distinct().count();
    if (classes == 1) {
      return first.className() + ": " + count;
    }
    int common = methods.stream().mapToInt(method -> first.closenessTo(method.owner())).min().orElseThrow();
    return first.packageWords().stream().limit(common).map(word -> word + ".").collect(Collectors.joining())
        + "*: " + count + " of " + classes + " classes";
  }

  private void explain() {
    if (verdict.libraries.containsValue(Status.UNCERTAIN)) {
      paragraph("uncertain: a pattern matches only a name that the library may get when it is unpacked.");
    }
    if (verdict.libraries.entrySet().stream().anyMatch(
            entry -> use(entry.getKey()).equals(" (no JNI)") && !entry.getValue().passes())) {
      paragraph(
          "no JNI: another library's dependency goes into that library's sandbox. One that Java loads itself needs",
          "a pattern. To accept one unconfined, list it in a policy's trusted_libs.");
    }
    if (verdict.methods.stream().anyMatch(method -> method.status() == Status.UNKNOWN)) {
      paragraph(
          "unknown: these are never called, or their library is somewhere else. libs=* sandboxes it wherever it is,",
          "and refuse_unsandboxed = true in a policy keeps it from loading.");
    }
    for (Place user : verdict.inventory.foreignFunctionUsers) {
      paragraph(user + " uses the foreign-function API.",
          "The libraries that it looks up are sandboxed if a pattern matches them. The scan sees only constant names.");
    }
  }

  private void conclude() {
    if (verdict.flag() == null) {
      paragraph("There is no JNI code to sandbox.");
      return;
    }
    paragraph(
        verdict.passes() ? "All of it is sandboxed or trusted when you run:" : "To sandbox its JNI libraries, run:",
        command(verdict.flag()));
    if (verdict.narrowFlag() != null && !verdict.narrowFlag().equals(verdict.flag())) {
      paragraph("To sandbox only those that the scan could name, run:", command(verdict.narrowFlag()));
    }
  }

  private static String command(String flag) {
    return "  java " + Text.shellWord(flag) + " ...";
  }

  private void row(Object status, String text) {
    lines.add(String.format("  %-12s %s", status, text));
  }

  private void paragraph(String... text) {
    lines.add("");
    lines.addAll(List.of(text));
  }
}

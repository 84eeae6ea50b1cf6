package org.cherijni.scan;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The report for people. */
final class TextReport {
  /** Methods that share a line. */
  private record Group(Status status, String className, String home) {}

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
    verdict.libraries.forEach((library, status) -> row(status, library.place + (library.usesJni() ? "" : " (no JNI)")));
  }

  private void listMethods(boolean withMethods) {
    lines.add("Native methods: " + verdict.methods.size());
    Map<Group, List<NativeMethod>> groups = new LinkedHashMap<>();
    for (Verdict.Method method : verdict.methods) {
      Group group = new Group(method.status(), method.declared().className(), home(method));
      groups.computeIfAbsent(group, unused -> new ArrayList<>()).add(method.declared());
    }
    groups.forEach((group, methods) -> {
      row(group.status, group.className + ": " + Text.count(methods.size(), "method") + " " + group.home);
      if (withMethods) {
        methods.forEach(method -> row("", "  " + method.name() + method.descriptor()));
      }
    });
  }

  private static String home(Verdict.Method method) {
    if (method.declared().sandboxClass() != null) {
      return "in sandbox \"" + method.declared().sandboxClass() + "\", " + method.declared().scope() + " scope";
    }
    return method.library() == null ? "whose library is not here" : "in " + method.library().place.fileName();
  }

  private void explain() {
    if (verdict.libraries.containsValue(Status.UNCERTAIN)) {
      paragraph("uncertain: a pattern matches only a name that the library may get when it is unpacked.");
    }
    if (verdict.libraries.entrySet().stream().anyMatch(
            entry -> !entry.getKey().usesJni() && !entry.getValue().passes())) {
      paragraph(
          "no JNI: only calls through JNI can be sandboxed. Another library's dependency goes into that library's",
          "sandbox unless Java loads it too. To accept one, list it in a policy's trusted_libs.");
    }
    if (verdict.methods.stream().anyMatch(method -> method.status() == Status.UNKNOWN)) {
      paragraph(
          "unknown: scan the folder that holds the library as well, or set refuse_unsandboxed = true in a policy.");
    }
    for (Place user : verdict.inventory.foreignFunctionUsers) {
      paragraph(user + " uses the foreign-function API, whose calls cannot be sandboxed.",
          "If it can use JNI instead, -Djdk.util.jar.enableMultiRelease=false often makes it do so.");
    }
  }

  private void conclude() {
    if (verdict.flag() == null) {
      paragraph(verdict.passes() ? "There is no JNI code to sandbox." : "No flag can sandbox this as it stands.");
    } else {
      paragraph(
          verdict.passes() ? "All of it is sandboxed or trusted when you run:" : "To sandbox its JNI libraries, run:",
          "  java " + Text.shellWord(verdict.flag()) + " ...");
    }
  }

  private void row(Object status, String text) {
    lines.add(String.format("  %-12s %s", status, text));
  }

  private void paragraph(String... text) {
    lines.add("");
    lines.addAll(List.of(text));
  }
}

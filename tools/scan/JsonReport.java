package org.cherijni.scan;

import static org.cherijni.scan.Text.json;

import java.util.Collection;
import java.util.function.Function;
import java.util.stream.Collectors;

/** The report for programs. Within a version, members are only ever added. */
final class JsonReport {
  private JsonReport() {}

  static String of(Verdict verdict) {
    Inventory inventory = verdict.inventory;
    return String.join(",\n  ", "{\n  \"version\": 1", "\"passed\": " + verdict.passes(),
               "\"flag\": " + json(verdict.flag()),
               list("libraries", inventory.libraries, library -> library(library, verdict.libraries.get(library))),
               list("methods", verdict.methods, JsonReport::method),
               list("sandbox_files", inventory.sandboxFiles, Text::json),
               list("other_platforms", inventory.otherPlatforms, Text::json),
               list("foreign_function_users", inventory.foreignFunctionUsers, Text::json))
        + "\n}\n";
  }

  private static String library(Library library, Status status) {
    return String.format(
        "{\"location\": %s, \"status\": %s, \"jni\": %b}", json(library.place), json(status), library.usesJni());
  }

  private static String method(Verdict.Method method) {
    NativeMethod declared = method.declared();
    return String.format("{\"class\": %s, \"name\": %s, \"descriptor\": %s, \"location\": %s, \"status\": %s, "
            + "\"library\": %s, \"sandbox_class\": %s, \"scope\": %s}",
        json(declared.className()), json(declared.name()), json(declared.descriptor()), json(declared.place()),
        json(method.status()), json(method.library() == null ? null : method.library().place),
        json(declared.sandboxClass()), json(declared.scope()));
  }

  private static <T> String list(String name, Collection<T> items, Function<T, String> write) {
    String lines = items.stream().map(write).collect(Collectors.joining(",\n    ", "\n    ", "\n  "));
    return json(name) + ": [" + (items.isEmpty() ? "" : lines) + "]";
  }
}

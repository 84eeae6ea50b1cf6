package org.cherijni.scan;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.core.util.DefaultIndenter;
import com.fasterxml.jackson.core.util.DefaultPrettyPrinter;
import java.io.IOException;
import java.io.StringWriter;
import java.util.Collection;
import java.util.Map;
import java.util.Objects;

/** The report for programs. Within a version, members are only ever added. */
final class JsonReport {
  /** Scripts may search for {@code "passed": true}, and Jackson would put a space before the colon. */
  @SuppressWarnings("serial")
  private static final class Layout extends DefaultPrettyPrinter {
    Layout() {
      indentArraysWith(new DefaultIndenter());
    }

    @Override
    public void writeObjectFieldValueSeparator(JsonGenerator json) throws IOException {
      json.writeRaw(": ");
    }
  }

  private final JsonGenerator json;

  private JsonReport(JsonGenerator json) {
    this.json = json;
  }

  static String of(Verdict verdict) throws IOException {
    StringWriter text = new StringWriter();
    // A name from an archive could otherwise reorder what a terminal shows.
    JsonFactory factory = JsonFactory.builder().enable(JsonWriteFeature.ESCAPE_NON_ASCII).build();
    try (JsonGenerator json = factory.createGenerator(text)) {
      json.setPrettyPrinter(new Layout());
      new JsonReport(json).write(verdict);
    }
    return text + "\n";
  }

  private void write(Verdict verdict) throws IOException {
    json.writeStartObject();
    json.writeNumberField("version", 1);
    json.writeBooleanField("passed", verdict.passes());
    writeText("flag", verdict.flag());
    writeText("narrow_flag", verdict.narrowFlag());
    json.writeArrayFieldStart("libraries");
    for (Library library : verdict.inventory.libraries) {
      json.writeStartObject();
      writeText("location", library.place);
      writeText("status", verdict.libraries.get(library));
      json.writeBooleanField("jni", library.usesJni());
      json.writeBooleanField("foreign_functions", verdict.isForeign(library));
      json.writeEndObject();
    }
    json.writeEndArray();
    json.writeArrayFieldStart("system_libraries");
    for (Map.Entry<String, Status> library : verdict.systemLibraries.entrySet()) {
      json.writeStartObject();
      writeText("name", library.getKey());
      writeText("status", library.getValue());
      json.writeEndObject();
    }
    json.writeEndArray();
    json.writeArrayFieldStart("methods");
    for (Verdict.Method method : verdict.methods) {
      write(method);
    }
    json.writeEndArray();
    writePlaces("sandbox_files", verdict.inventory.sandboxFiles);
    writePlaces("other_platforms", verdict.inventory.otherPlatforms);
    writePlaces("foreign_function_users", verdict.inventory.foreignFunctionUsers);
    json.writeEndObject();
  }

  private void write(Verdict.Method method) throws IOException {
    NativeMethod declared = method.declared();
    json.writeStartObject();
    writeText("class", declared.className());
    writeText("name", declared.name());
    writeText("descriptor", declared.descriptor());
    writeText("location", declared.place());
    writeText("status", method.status());
    writeText("library", method.library() == null ? null : method.library().place);
    writeText("sandbox_class", declared.sandboxClass());
    writeText("scope", declared.scope());
    json.writeEndObject();
  }

  private void writePlaces(String name, Collection<Place> places) throws IOException {
    json.writeArrayFieldStart(name);
    for (Place place : places) {
      json.writeString(place.toString());
    }
    json.writeEndArray();
  }

  private void writeText(String name, Object value) throws IOException {
    json.writeStringField(name, Objects.toString(value, null));
  }
}

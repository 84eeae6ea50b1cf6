package org.cherijni.javac;

import com.sun.source.tree.AnnotationTree;
import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.Plugin;
import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import com.sun.source.util.TreePath;
import com.sun.source.util.TreePathScanner;
import com.sun.source.util.Trees;
import java.util.List;
import javax.lang.model.element.Modifier;
import javax.tools.Diagnostic;

/**
 * Makes a class with {@code @Sandbox} methods fail to initialise in a JVM that would run them unconfined. javac starts
 * it unasked, even under {@code -proc:none}. {@code -Xplugin:"cheri-jni off"} stops it.
 */
public final class GuardPlugin implements Plugin {
  /**
   * It needs no class of ours at run time. The agent sets the field once it has bound the class's methods. Names are
   * written only where a type must stand, since a field called {@code java} would hide the package elsewhere.
   */
  private static final String GUARD =
      "/** Set by cheri-jni. */ @java.lang.SuppressWarnings(\"all\") private static boolean $cheriJniBound;"
      + "static { @java.lang.SuppressWarnings({\"all\", \"static\"}) boolean $mayRun ="
      + "$cheriJniBound || ((java.lang.Boolean) null).getBoolean(\"org.cherijni.unconfined\"); if (!$mayRun) {"
      + "throw new java.lang.UnsatisfiedLinkError(\"%s has @Sandbox methods, but this JVM has no sandboxes. Start it "
      + "with -Xsandbox-jni or cheri-jni's -agentpath, or with -Dorg.cherijni.unconfined=true to run them as plain "
      + "JNI.\"); } }";

  /** For javac. */
  public GuardPlugin() {}

  @Override
  public String getName() {
    return "cheri-jni";
  }

  @Override
  public boolean autoStart() {
    return true;
  }

  @Override
  public void init(JavacTask task, String... arguments) {
    if (List.of(arguments).contains("off")) {
      return;
    }
    task.addTaskListener(new TaskListener() {
      @Override
      public void finished(TaskEvent event) {
        if (event.getKind() == TaskEvent.Kind.PARSE) {
          new Guarder(task, event.getCompilationUnit()).scan(event.getCompilationUnit(), null);
        }
      }
    });
  }

  private static final class Guarder extends TreePathScanner<Void, Void> {
    private final JavacTask task;
    private final CompilationUnitTree unit;

    Guarder(JavacTask task, CompilationUnitTree unit) {
      this.task = task;
      this.unit = unit;
    }

    @Override
    public Void visitClass(ClassTree type, Void unused) {
      super.visitClass(type, null);
      if (type.getMembers().stream().anyMatch(this::isSandboxed)) {
        guard(type);
      }
      return null;
    }

    private void guard(ClassTree type) {
      try {
        TreeEditor editor = new TreeEditor(task);
        if (isInner(getCurrentPath()) && !editor.innerClassesMayHaveStatics()) {
          report(Diagnostic.Kind.WARNING, type, "before Java 16, only a top-level or static class can be guarded");
        } else {
          editor.prependMembers(
              unit, type, GUARD.formatted(type.getSimpleName().isEmpty() ? "A class" : type.getSimpleName()));
        }
      } catch (ReflectiveOperationException e) {
        report(Diagnostic.Kind.ERROR, type, "this javac is not supported (" + e + ")");
      }
    }

    private void report(Diagnostic.Kind kind, ClassTree type, String cause) {
      Trees.instance(task).printMessage(kind,
          "cheri-jni cannot keep this class's @Sandbox methods from running unconfined: " + cause
              + ". To do without the guard, pass -Xplugin:\"cheri-jni off\".",
          type, unit);
    }

    private static boolean isInner(TreePath path) {
      ClassTree type = (ClassTree) path.getLeaf();
      Tree.Kind owner = path.getParentPath().getLeaf().getKind();
      return type.getKind() == Tree.Kind.CLASS && !type.getModifiers().getFlags().contains(Modifier.STATIC)
          && owner != Tree.Kind.COMPILATION_UNIT && owner != Tree.Kind.INTERFACE;
    }

    private boolean isSandboxed(Tree member) {
      return member instanceof MethodTree method && method.getModifiers().getFlags().contains(Modifier.NATIVE)
          && method.getModifiers().getAnnotations().stream().anyMatch(this::isOurs);
    }

    // Names are not resolved yet, and members cannot be added once they are. No other @Sandbox has this element.
    private boolean isOurs(AnnotationTree annotation) {
      return List.of("Sandbox", "org.cherijni.Sandbox").contains(annotation.getAnnotationType().toString())
          && annotation.getArguments().stream().anyMatch(argument -> argument.toString().startsWith("SandboxClass ="));
    }
  }
}

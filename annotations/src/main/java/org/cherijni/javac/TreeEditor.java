package org.cherijni.javac;

import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreeScanner;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles.Lookup;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;

/**
 * Adds source text to a class that javac has parsed. javac has no API for that, so all use of its internals is here.
 */
final class TreeEditor {
  private static final String JAVAC = "com.sun.tools.javac.";

  private final Object context;

  TreeEditor(JavacTask task) throws ReflectiveOperationException {
    exportInternals();
    context = internal("api.BasicJavacTask").getMethod("getContext").invoke(task);
  }

  boolean innerClassesMayHaveStatics() throws ReflectiveOperationException {
    return Integer.parseInt(((Enum<?>) component("code.Source")).name().replaceFirst("JDK(1_)?", "")) >= 16;
  }

  void prependMembers(CompilationUnitTree unit, ClassTree type, String source) throws ReflectiveOperationException {
    Object parser = internal("parser.ParserFactory")
                        .getMethod("newParser", CharSequence.class, boolean.class, boolean.class, boolean.class)
                        .invoke(component("parser.ParserFactory"), "class Added {" + source + "}", true, false, false);
    var parsed = (CompilationUnitTree) internal("parser.Parser").getMethod("parseCompilationUnit").invoke(parser);
    ClassTree added = (ClassTree) parsed.getTypeDecls().get(0);
    copyComments(added.getMembers(), parsed, unit);

    // In messages and stack traces, the new code is on the line of the class's declaration.
    Field position = internal("tree.JCTree").getField("pos");
    for (Tree node : nodesOf(added)) {
      position.setInt(node, position.getInt(type));
      if (node.getKind() == Tree.Kind.BLOCK) {
        endOf(node).setInt(node, position.getInt(type));
      }
    }
    Class<?> list = internal("util.List");
    Field members = internal("tree.JCTree$JCClassDecl").getField("defs");
    members.set(type, list.getMethod("prependList", list).invoke(members.get(type), members.get(added)));
  }

  // -Xdoclint asks for a comment on every member.
  private static void copyComments(List<? extends Tree> members, CompilationUnitTree from, CompilationUnitTree to)
      throws ReflectiveOperationException {
    Field comments = internal("tree.JCTree$JCCompilationUnit").getField("docComments");
    Class<?> table = comments.getType();
    for (Tree member : members) {
      Object comment = table.getMethod("getComment", internal("tree.JCTree")).invoke(comments.get(from), member);
      if (comment != null && comments.get(to) != null) {
        table.getMethod("putComment", internal("tree.JCTree"), internal("parser.Tokens$Comment"))
            .invoke(comments.get(to), member, comment);
      }
    }
  }

  // Its name differs between releases.
  private static Field endOf(Tree block) throws NoSuchFieldException {
    try {
      return block.getClass().getField("endpos");
    } catch (NoSuchFieldException renamed) {
      return block.getClass().getField("bracePos");
    }
  }

  private static List<Tree> nodesOf(Tree root) {
    List<Tree> nodes = new ArrayList<>();
    new TreeScanner<Void, Void>() {
      @Override
      public Void scan(Tree node, Void unused) {
        if (node != null) {
          nodes.add(node);
        }
        return super.scan(node, null);
      }
    }.scan(root, null);
    return nodes;
  }

  private Object component(String name) throws ReflectiveOperationException {
    return internal(name).getMethod("instance", internal("util.Context")).invoke(null, context);
  }

  private static Class<?> internal(String name) throws ClassNotFoundException {
    return Class.forName(JAVAC + name, false, JavacTask.class.getClassLoader());
  }

  // Does what --add-exports would, which a plug-in that starts unasked cannot have every build pass. A constructor for
  // serialization skips access checks, and so can make a Lookup in Module.
  private static void exportInternals() throws ReflectiveOperationException {
    Class<?> factory = Class.forName("sun.reflect.ReflectionFactory");
    var constructor =
        (Constructor<?>) factory.getMethod("newConstructorForSerialization", Class.class, Constructor.class)
            .invoke(factory.getMethod("getReflectionFactory").invoke(null), Lookup.class,
                Lookup.class.getDeclaredConstructor(Class.class));
    MethodHandle export =
        ((Lookup) constructor.newInstance(Module.class))
            .findVirtual(Module.class, "implAddExports", MethodType.methodType(void.class, String.class, Module.class));
    for (String name : List.of("api", "code", "parser", "tree", "util")) {
      try {
        export.invoke(JavacTask.class.getModule(), JAVAC + name, TreeEditor.class.getModule());
      } catch (Throwable e) {
        throw new ReflectiveOperationException(e);
      }
    }
  }
}

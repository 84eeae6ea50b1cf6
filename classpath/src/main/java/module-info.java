/** Runs native methods in sandboxes, and controls those sandboxes. */
module org.cherijni {
  requires static java.management;
  requires static jdk.compiler;
  requires static jdk.jfr;

  exports org.cherijni;
}

/** The annotation alone. It has the name of the whole API's module, so that either jar satisfies a library. */
module org.cherijni {
  requires static jdk.compiler;

  exports org.cherijni;
}

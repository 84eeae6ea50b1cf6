/**
 * Stands between the JDK's native methods and their sandboxes under jdk=: see docs/jdk-libraries.md. Only the agent
 * calls it. The JDK's Java trusts its C, so each {@link java.cherijni.jdk.Adapter} keeps three rules:
 *
 * <ul>
 *   <li>No pointer from the sandbox reaches the JDK, which gets a handle or a copy.
 *   <li>No address of the JVM's reaches the sandbox.
 *   <li>A size from the sandbox is checked before it is used, unless Java's own checks do that.
 * </ul>
 *
 * <p>This code may run while classes load, so it uses no lambdas, which would load more.
 */
package java.cherijni.jdk;

/**
 * Checks the raw memory accesses of a library's Java half: see docs/raw-addresses.md. Only the agent and rewritten
 * classes call it. Its name starts with "java" because that is all that every class loader must take from the boot
 * loader.
 *
 * <p>This code runs while classes load, so it uses no lambdas, which would load more.
 */
package java.cherijni;

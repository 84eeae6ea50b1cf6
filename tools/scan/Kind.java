package org.cherijni.scan;

import java.util.regex.Pattern;

/** What a file is. Content decides, because loaders keep libraries under any name. */
enum Kind {
  ARCHIVE,
  CLASS,
  ELF,
  SANDBOX,
  OTHER_PLATFORM,
  IRRELEVANT;

  static final int SIGNATURE_SIZE = 8;

  // An executable jar starts with a script, and a damaged one with anything.
  private static final Pattern ARCHIVE_NAME = Pattern.compile("(?is).*\\.[jwe]ar");
  private static final Pattern OTHER_PLATFORM_NAME = Pattern.compile("(?is).*\\.(dll|dylib|jnilib|so(_.*)?)");

  static Kind of(String fileName, String signature) {
    if (signature.startsWith("\177ELF")) {
      return ELF;
    }
    if (signature.equals("CHERIJNI")) {
      return SANDBOX;
    }
    if (signature.startsWith("PK\3\4") || ARCHIVE_NAME.matcher(fileName).matches()) {
      return ARCHIVE;
    }
    if (OTHER_PLATFORM_NAME.matcher(fileName).matches()) {
      return OTHER_PLATFORM;
    }
    return signature.startsWith("\312\376\272\276") && fileName.endsWith(".class") ? CLASS : IRRELEVANT;
  }
}

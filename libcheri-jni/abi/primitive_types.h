// Java's primitive types, in the order of JNI's table. C and C++ share this header.
#ifndef CHERI_JNI_ABI_PRIMITIVE_TYPES_H
#define CHERI_JNI_ABI_PRIMITIVE_TYPES_H

// Expands X(Name in JNI's functions, C type, member of jvalue) for each.
#define CHERI_JNI_EACH_PRIMITIVE(X) \
  X(Boolean, jboolean, z)           \
  X(Byte, jbyte, b)                 \
  X(Char, jchar, c)                 \
  X(Short, jshort, s)               \
  X(Int, jint, i)                   \
  X(Long, jlong, j)                 \
  X(Float, jfloat, f)               \
  X(Double, jdouble, d)

#endif

#include "jvm/boundary/access/allow_list.h"

#include <gtest/gtest.h>

namespace cheri_jni::boundary {
namespace {

Listing find(const char* type, const char* name, const char* descriptor, jint modifiers = kPublic,
             bool is_throwable = false) {
  static char id;
  const Declaration method{nullptr, name, descriptor, modifiers, reinterpret_cast<jmethodID>(&id), nullptr};
  return find_in_allow_list(method, type, is_throwable);
}

TEST(AllowList, MatchesWholeNamesOnly) {
  EXPECT_EQ(find("java.util.Map", "get", "(Ljava/lang/Object;)Ljava/lang/Object;"), Listing::kHarmless);
  EXPECT_EQ(find("java.util.Map", "ge", "()V"), Listing::kNotListed);
  EXPECT_EQ(find("java.util.Map", "getAll", "()V"), Listing::kNotListed);
  EXPECT_EQ(find("java.util.MapX", "get", "()V"), Listing::kNotListed);
}

TEST(AllowList, ARowWithParametersCoversOneOverload) {
  EXPECT_EQ(find("java.util.TreeMap", "<init>", "()V"), Listing::kHarmless);
  EXPECT_EQ(find("java.util.TreeMap", "<init>", "(Ljava/util/Comparator;)V"), Listing::kNotListed);
}

TEST(AllowList, CoversOnlyPublicMembers) {
  EXPECT_EQ(find("java.lang.String", "<init>", "([BB)V", 0), Listing::kNotListed);
  EXPECT_EQ(find("java.lang.String", "<init>", "([B)V", kProtected), Listing::kNotListed);
}

TEST(AllowList, AListedPrivateFieldDoesNotOpenAMethodOfItsName) {
  static char id;
  const Declaration field{nullptr, "value", "I", kPrivate, nullptr, reinterpret_cast<jfieldID>(&id)};
  EXPECT_EQ(find_in_allow_list(field, "java.lang.Integer", false), Listing::kPrivateField);
  EXPECT_EQ(find_in_allow_list(field, "java.lang.String", false), Listing::kNotListed);
  EXPECT_EQ(find("java.lang.Integer", "value", "()I", kPrivate), Listing::kNotListed);
}

TEST(AllowList, NoListedMemberAsksANameServer) {
  EXPECT_EQ(find("java.net.InetSocketAddress", "<init>", "(Ljava/net/InetAddress;I)V"), Listing::kHarmless);
  EXPECT_EQ(find("java.net.InetSocketAddress", "<init>", "(Ljava/lang/String;I)V"), Listing::kNotListed);
  EXPECT_EQ(find("java.net.InetAddress", "getHostName", "()Ljava/lang/String;"), Listing::kNotListed);
}

TEST(AllowList, APropertyIsHarmlessByItsWholeKey) {
  EXPECT_TRUE(is_harmless_property("java.version"));
  for (const char* key : {"", "java", "java.version.secret", "os.name os.arch", "sun.java.command"}) {
    EXPECT_FALSE(is_harmless_property(key)) << key;
  }
}

TEST(AllowList, LeavesOutFactoriesThatTakeAnObjectArray) {
  EXPECT_EQ(find("java.util.List", "of", "(Ljava/lang/Object;)Ljava/util/List;", kPublic | kStatic),
            Listing::kHarmless);
  EXPECT_EQ(find("java.util.List", "of", "([Ljava/lang/Object;)Ljava/util/List;", kPublic | kStatic),
            Listing::kNotListed);
}

TEST(AllowList, CallbacksAreForHandedObjectsOnly) {
  EXPECT_EQ(find("java.lang.Runnable", "run", "()V"), Listing::kOnHandedObjects);
  EXPECT_EQ(find("java.util.function.IntConsumer", "accept", "(I)V"), Listing::kOnHandedObjects);
  EXPECT_EQ(find("java.util.function.IntConsumer", "accept", "(I)V", kPublic | kStatic), Listing::kNotListed);
  EXPECT_EQ(find("java.util.functional.X", "accept", "(I)V"), Listing::kNotListed);
}

TEST(AllowList, AThrowableMayBeMadeFromTextAndACause) {
  EXPECT_EQ(find("java.io.IOException", "<init>", "(Ljava/lang/String;)V", kPublic, true), Listing::kHarmless);
  EXPECT_EQ(find("java.io.IOException", "<init>", "(Ljava/lang/Object;)V", kPublic, true), Listing::kNotListed);
  EXPECT_EQ(find("java.io.FileOutputStream", "<init>", "(Ljava/lang/String;)V"), Listing::kNotListed);
}

}  // namespace
}  // namespace cheri_jni::boundary

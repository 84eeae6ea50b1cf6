#include "jvm/agent/instance/jni_names.h"

#include <gtest/gtest.h>

namespace cheri_jni::agent {
namespace {

TEST(JniNamesTest, OnlyTheOverloadedNameHasTheParameters) {
  const JniNames names = jni_names("p/q/A", "f", "(I[JLjava/lang/String;)Ljava/lang/Object;");
  EXPECT_EQ(names.plain, "Java_p_q_A_f");
  EXPECT_EQ(names.overloaded, "Java_p_q_A_f__I_3JLjava_lang_String_2");
  EXPECT_EQ(jni_names("A", "f", "()V").overloaded, "Java_A_f__");
}

TEST(JniNamesTest, EscapesWhatACNameCannotHold) {
  EXPECT_EQ(jni_names("my_app/A$B", "get_it", "()V").plain, "Java_my_1app_A_00024B_get_1it");
  EXPECT_EQ(jni_names("A", "caf\xC3\xA9\xE6\x97\xA5", "()V").plain, "Java_A_caf_000e9_065e5");
}

TEST(JniNamesTest, SpellsEachSurrogateAndNulByItself) {
  EXPECT_EQ(jni_names("A", "\xED\xA0\xB5\xED\xB1\xA5\xC0\x80", "()V").plain, "Java_A__0d835_0dc65_00000");
}

TEST(JniNamesTest, GiveTheirClassBack) {
  for (const char* type : {"A", "p/q/A", "my_app/_A$B"}) {
    const JniNames names = jni_names(type, "_get_it", "([JLjava/lang/String;)V");
    EXPECT_EQ(class_of_jni_name(names.plain), type);
    EXPECT_EQ(class_of_jni_name(names.overloaded), type);
  }
  for (const char* symbol : {"JNI_OnLoad", "Java_", "Java_A", "Java_caf_000e9_f"}) {
    EXPECT_EQ(class_of_jni_name(symbol), std::nullopt) << symbol;
  }
}

}  // namespace
}  // namespace cheri_jni::agent

#include "jvm/boundary/classes/descriptor.h"

#include <gmock/gmock.h>

namespace cheri_jni::boundary {
namespace {

TEST(Descriptor, SplitsAMethodsParametersAndResult) {
  const MethodDescriptor parsed = parse_method_descriptor("(I[[JLa/L;[La/B;D)[Z");
  EXPECT_THAT(parsed.parameters, testing::ElementsAre("I", "[[J", "La/L;", "[La/B;", "D"));
  EXPECT_EQ(parsed.result, "[Z");
  EXPECT_THAT(parse_method_descriptor("()V").parameters, testing::IsEmpty());
}

TEST(Descriptor, AnArrayOfArraysIsNotAPrimitiveArray) {
  EXPECT_EQ(object_kind_of("[I"), array_of(Type::kInt));
  EXPECT_EQ(object_kind_of("[[I"), ObjectKind::kObjectArray);
  EXPECT_EQ(type_of("[I"), Type::kObject);
  EXPECT_EQ(object_kind_of("Ljava/lang/String;"), ObjectKind::kString);
  EXPECT_EQ(object_kind_of("Lmine/java/lang/String;"), ObjectKind::kUnknown);
}

TEST(Descriptor, NamesATypeAsSourceAndAsForNameDo) {
  EXPECT_EQ(source_name("[[Ljava/lang/String;"), "java.lang.String[][]");
  EXPECT_EQ(source_name("J"), "long");
  EXPECT_EQ(binary_name("[Ljava/lang/String;"), "[Ljava.lang.String;");
  EXPECT_EQ(binary_name("La/B$C;"), "a.B$C");
}

TEST(Descriptor, TellsClassNamesFromOtherText) {
  for (const char* name : {"A", "a/B$C", "[I", "[[La/B;"}) {
    EXPECT_TRUE(is_class_name(name)) << name;
  }
  for (const char* name : {"", "a.B", "/a", "a/", "a//B", "a;", "[", "[V", "[L;", "[La/B", "[II"}) {
    EXPECT_FALSE(is_class_name(name)) << name;
  }
  EXPECT_TRUE(is_class_name(std::string(255, '[') + 'I'));
  EXPECT_FALSE(is_class_name(std::string(256, '[') + 'I'));
}

TEST(Descriptor, TellsMethodDescriptorsFromOtherText) {
  for (const char* descriptor : {"()V", "(I[La/B;)[[D"}) {
    EXPECT_TRUE(is_method_descriptor(descriptor)) << descriptor;
  }
  for (const char* descriptor : {"", "I", "(", "()", "(V)V", "([)V", "(La/B)V", "()II", "()[V"}) {
    EXPECT_FALSE(is_method_descriptor(descriptor)) << descriptor;
  }
}

}  // namespace
}  // namespace cheri_jni::boundary

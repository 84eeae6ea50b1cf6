#include "jvm/agent/annotations/class_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "jvm/agent/annotations/testing/class_builder.h"
#include "libcheri-jni/support/setup_error.h"

namespace cheri_jni::agent::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

auto is_refused_for(const char* reason) { return ThrowsMessage<SetupError>(HasSubstr(reason)); }

TEST(ClassFileTest, FindsTheAnnotationAmongOthers) {
  const std::string file = sample_class();
  EXPECT_TRUE(mentions_annotation(file));
  const AnnotatedClass found = read_annotations(file);
  EXPECT_EQ(found.name, "a/Sample");
  ASSERT_EQ(found.methods.size(), 1);
  EXPECT_EQ(found.methods[0].name, "sum");
  EXPECT_EQ(found.methods[0].descriptor, "(I)I");
  EXPECT_EQ(found.methods[0].sandbox, "adder");
  EXPECT_EQ(found.methods[0].scope, Scope::kObject);
  EXPECT_EQ(found.methods[0].problem, "");
}

TEST(ClassFileTest, AnInvisibleAnnotationCountsAndTheDefaultScopeIsGlobal) {
  ClassBuilder builder;
  builder.add_method("f", {builder.sandbox({})}, "RuntimeInvisibleAnnotations");
  builder.add_method("g", {builder.sandbox({})}, "SomeOtherAttribute");
  const AnnotatedClass found = read_annotations(builder.build("A"));
  ASSERT_EQ(found.methods.size(), 1);
  EXPECT_EQ(found.methods[0].name, "f");
  EXPECT_EQ(found.methods[0].scope, Scope::kGlobal);
}

TEST(ClassFileTest, WhatALaterReleaseAddsIsAProblemRatherThanIgnored) {
  ClassBuilder builder;
  builder.add_method("f", {builder.sandbox({builder.scope_element("Thread")})});
  builder.add_method("g", {builder.sandbox({builder.string_element("domain", "x")})});
  const AnnotatedClass found = read_annotations(builder.build("A"));
  EXPECT_THAT(found.methods.at(0).problem, HasSubstr("the scope \"Thread\""));
  EXPECT_THAT(found.methods.at(1).problem, HasSubstr("element \"domain\""));
}

TEST(ClassFileTest, RefusesAFileThatIsCutAnywhere) {
  const std::string file = sample_class();
  for (std::size_t size = 0; size < file.size(); ++size) {
    EXPECT_THAT([&] { read_annotations(file.substr(0, size)); }, is_refused_for("truncated")) << size;
  }
  EXPECT_EQ(read_class_name(file.substr(0, file.size() - 1)), "a/Sample");
  EXPECT_EQ(read_class_name(file.substr(0, 20)), "");
}

TEST(ClassFileTest, RefusesConstantsThatAreUnknownOrMissing) {
  ClassBuilder unknown;
  unknown.constant(99, "");
  EXPECT_THAT([&] { read_annotations(unknown.build("A")); }, is_refused_for("unknown kind 99"));
  ClassBuilder missing;
  missing.add_method("f", {u2(500) + list_of({})});
  EXPECT_THAT([&] { read_annotations(missing.build("A")); }, is_refused_for("no constant 500"));
}

TEST(ClassFileTest, RefusesNestingThatCouldExhaustTheStack) {
  ClassBuilder builder;
  std::string value = builder.utf8("value");
  for (int depth = 0; depth < 100; ++depth) {
    value += '[' + u2(1);
  }
  builder.add_method("f", {builder.annotation("LDeep;", {value + 'I' + u2(1)})});
  EXPECT_THAT([&] { read_annotations(builder.build("A")); }, is_refused_for("nested too deeply"));
}

TEST(ClassFileTest, JudgesOneAttributeAgainstAConstantPool) {
  ClassBuilder builder;
  const std::string other = builder.annotation("LOther;", {});
  EXPECT_FALSE(mentions_annotation(builder.pool()));
  const std::string ours = builder.sandbox({});
  EXPECT_FALSE(has_annotation(builder.constant_count(), builder.pool(), list_of({other})));
  EXPECT_TRUE(has_annotation(builder.constant_count(), builder.pool(), list_of({other, ours})));
}

}  // namespace
}  // namespace cheri_jni::agent::testing

#include "libcheri-jni/fault.h"

#include <gtest/gtest.h>

#include <system_error>

namespace cheri_jni {
namespace {

template <typename Thrown>
Fault fault_for(const Thrown& thrown) {
  try {
    throw Thrown(thrown);
  } catch (...) {
    return current_fault();
  }
}

TEST(CurrentFaultTest, KeepsAllOfAFault) {
  Fault thrown(Reason::kStackOverflow, "too deep");
  thrown.set_frames({{"recurse", "deep.c", 7}});
  thrown.spare_instance();
  const Fault fault = fault_for(thrown);
  EXPECT_EQ(fault.reason(), Reason::kStackOverflow);
  EXPECT_STREQ(fault.what(), "too deep");
  EXPECT_EQ(fault.frames().at(0).line, 7);
  EXPECT_FALSE(fault.ends_instance());
}

TEST(CurrentFaultTest, ASetupErrorIsUnavailableAndOnlyAShortageIsWorthRetrying) {
  const Fault missing = fault_for(SetupError("no such file"));
  EXPECT_EQ(missing.reason(), Reason::kUnavailable);
  EXPECT_STREQ(missing.what(), "no such file");
  EXPECT_FALSE(missing.is_shortage());
  const Fault shortage = fault_for(ResourceShortage("no descriptors"));
  EXPECT_EQ(shortage.reason(), Reason::kUnavailable);
  EXPECT_TRUE(shortage.is_shortage());
}

TEST(CurrentFaultTest, WhatTheStandardLibraryIsRefusedIsALimit) {
  EXPECT_EQ(fault_for(std::bad_alloc()).reason(), Reason::kLimitExceeded);
  EXPECT_EQ(fault_for(std::system_error(EAGAIN, std::generic_category())).reason(), Reason::kLimitExceeded);
}

TEST(CurrentFaultTest, AnythingElseStillEndsTheInstance) {
  struct Unknown {};
  EXPECT_TRUE(fault_for(Unknown{}).ends_instance());
}

}  // namespace
}  // namespace cheri_jni

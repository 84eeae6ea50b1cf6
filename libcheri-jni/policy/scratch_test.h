// A fixture that works in a directory of its own, and captures the log.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "libcheri-jni/policy/configuration.h"
#include "libcheri-jni/policy/policy_file.h"
#include "libcheri-jni/support/setup_error.h"

namespace cheri_jni::policy {

class ScratchTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "policyXXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    here = std::filesystem::canonical(pattern);
    std::filesystem::current_path(here);
    unsetenv("HOME");
    testing::internal::CaptureStderr();
  }

  void TearDown() override {
    testing::internal::GetCapturedStderr();
    std::filesystem::current_path("/");
    std::filesystem::remove_all(here);
  }

  // What was logged since the last time.
  static std::string logged() {
    std::string lines = testing::internal::GetCapturedStderr();
    testing::internal::CaptureStderr();
    return lines;
  }

  void save(const std::string& name, const std::string& contents = "") const {
    std::filesystem::create_directories(std::filesystem::path(here + '/' + name).parent_path());
    std::ofstream(name) << contents;
  }

  static std::string error_of(const std::string& options) {
    try {
      Configuration::parse(options);
    } catch (const SetupError& error) {
      return error.what();
    }
    return "accepted";
  }

  static Policy policy_of(const std::string& options, const std::string& sandbox = "x") {
    return Configuration::parse(options)->authority(sandbox).policy();
  }

  std::string here;
};

}  // namespace cheri_jni::policy

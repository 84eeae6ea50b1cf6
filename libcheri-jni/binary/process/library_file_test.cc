#include "libcheri-jni/binary/libraries/library_file.h"

#include "libcheri-jni/binary/process/harness_test.h"

namespace cheri_jni::binary::process {
namespace {

using ::testing::ThrowsMessage;

class Libraries : public ProcessTest {
 protected:
  static std::string contents_of(const std::string& path) {
    std::ifstream file(path);
    return {std::istreambuf_iterator(file), {}};
  }

  std::string save(const std::string& contents) {
    std::ofstream(scratch + "/libsaved.so") << contents;
    return scratch + "/libsaved.so";
  }
};

TEST_F(Libraries, SayWhatTheyExportAndContain) {
  const LibraryFile file(test_library("memory"));
  for (const char* name : {"in_data", "fill", "add", "check_mappings", "spin_for_ever"}) {
    EXPECT_TRUE(file.exports(name)) << name;
  }
  EXPECT_FALSE(file.exports("malloc"));
  EXPECT_FALSE(file.exports("in_dat"));
  EXPECT_TRUE(file.contains_string("constant text"));
  EXPECT_TRUE(file.contains_string("nt text"));  // Linkers store a string as the tail of another.
  EXPECT_FALSE(file.contains_string("constant"));
  EXPECT_FALSE(file.contains_string(""));
}

TEST_F(Libraries, ThatAreNoneAreRefused) {
  const auto refuses = [](const std::string& path, const char* why) {
    EXPECT_THAT([&] { const LibraryFile file(path); }, ThrowsMessage<SetupError>(HasSubstr(why)));
  };
  std::string contents = contents_of(test_library("memory"));
  refuses(scratch + "/missing", "No such file");
  refuses(scratch, "not a regular file");
  refuses(save("#!/bin/sh"), "not an ELF file");
  refuses(save(contents.substr(0, 2000)), "truncated");
  contents[18] = '\xB7';
  refuses(save(contents), "not a shared library for x86-64");
}

TEST_F(Libraries, AreNeverMappedAndMayBeDeleted) {
  const std::string path = save(contents_of(test_library("threads")));
  load_path(path);
  std::filesystem::remove(path);
  for (int round = 0; round < 2; ++round) {
    restart();
    EXPECT_EQ(call("add", 2, 3), 5U);
  }
  EXPECT_THAT(contents_of("/proc/self/maps"), ::testing::Not(HasSubstr("libsaved")));
}

TEST_F(Libraries, GetTheirDependenciesConstructorsAndExceptions) {
  start("dependent");
  EXPECT_EQ(call("throw_and_catch"), 42U);
  EXPECT_TRUE(instance->find_data("cheri_jni_environment"));
  EXPECT_TRUE(instance->find_data("cheri_jni_virtual_machine"));
  EXPECT_FALSE(instance->find_function("missing", "v"));
}

TEST_F(Libraries, FindADependencyThatWasUnpackedBesideThem) {
  start("pathless");
  EXPECT_EQ(call("twice", 4), 8U);
}

TEST_F(Libraries, ExportTheNativeMethodsOfTheirDependencies) {
  const LibraryFile file(test_library("linked"));
  EXPECT_TRUE(file.exports("Java_Some_method"));
  EXPECT_TRUE(file.needs("libnatives.so"));
  ASSERT_EQ(file.dependencies().size(), 1U) << "The system's and the JVM's do not count.";
  start("linked");
  EXPECT_EQ(call("Java_Some_method"), 1U);
}

TEST_F(Libraries, JoinARunningInstanceWhichOutlivesOneThatCannotBeLoaded) {
  start("threads");
  const std::string broken = save(contents_of(test_library("dependent")));
  code->add_library(LibraryFile::open(broken));
  EXPECT_THAT(fault_of([&] { instance->load(broken, *this); }), IsFault(Reason::kUnavailable, "libdependency.so"));

  const std::string path = test_library("memory");
  EXPECT_FALSE(code->contains_string("constant text"));
  code->add_library(LibraryFile::open(path));
  EXPECT_TRUE(code->contains_string("constant text"));
  EXPECT_FALSE(instance->find_data(path + "/in_data"));
  instance->load(path, *this);
  EXPECT_TRUE(instance->find_data(path + "/in_data"));
  EXPECT_FALSE(instance->find_data("in_data"));
  EXPECT_EQ(call("add", 2, 3), 5U);
}

TEST_F(Libraries, NameAMissingDependency) {
  load_path(save(contents_of(test_library("dependent"))));
  EXPECT_THAT(fault_of([&] { restart(); }), IsFault(Reason::kUnavailable, "libdependency.so: cannot open"));
}

TEST_F(Libraries, NeedTheHostProgram) {
  load_path(test_library("threads"));
  EXPECT_THAT(
      [&] { load(LibraryFile::open(test_library("threads")), "/missing/host", configuration->authority("test")); },
      ThrowsMessage<SetupError>(HasSubstr("running /missing/host: No such file")));
}

}  // namespace
}  // namespace cheri_jni::binary::process

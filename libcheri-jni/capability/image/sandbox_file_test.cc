#include "libcheri-jni/capability/image/sandbox_file.h"

#include <sys/stat.h>

#include "libcheri-jni/capability/image/image.h"
#include "libcheri-jni/capability/testing/sandbox.h"
#include "libcheri-jni/capability/testing/seal.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability::testing {
namespace {

using abi::SectionKind;

std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const SetupError& error) {
    return error.what();
  }
  return "accepted";
}

// A small valid file, for each test to spoil.
struct SmallFile {
  SmallFile() {
    const auto section = [this](SectionKind kind, const auto& contents) {
      const auto offset = reinterpret_cast<const char*>(&contents) - reinterpret_cast<const char*>(this);
      return abi::Section{kind, 0, static_cast<std::uint64_t>(offset), sizeof(contents), sizeof(contents)};
    };
    sections = {section(SectionKind::kCode, code),          section(SectionKind::kConstants, constants),
                section(SectionKind::kData, data),          section(SectionKind::kGlobals, globals),
                section(SectionKind::kFunctions, function), section(SectionKind::kStrings, strings),
                section(SectionKind::kUnwind, unwind),      section(SectionKind::kLines, lines),
                section(SectionKind::kLocations, location), section(SectionKind{999}, code)};
    sections[2].memory_size = 64;
  }

  std::vector<std::byte> sealed() {
    std::vector<std::byte> bytes(bytes_of(*this), bytes_of(*this) + sizeof(*this));
    seal(bytes);
    return bytes;
  }

  abi::Header header{{'C', 'H', 'E', 'R', 'I', 'J', 'N', 'I'}, abi::kFormatVersion, 10, 0, 0, abi::kBaselineLevel, 0};
  std::array<abi::Section, 10> sections{};
  abi::Function function{Word{0x7E} << 56, 1, 3, 0, abi::Function::kExported};
  std::array<abi::Global, 2> globals{{{1, abi::Global::kWritable, 0, 64}, {1, 0, 0, 8}}};
  std::array<unsigned char, 8> code{0xC3};
  std::array<char, 8> constants{"text"};
  std::array<char, 8> data{"data"};
  std::array<char, 8> strings{"\0f\0vl"};
  std::array<abi::UnwindRow, 2> unwind{{{0, 8, 0, 0}, {1, 8, 0, 0}}};
  std::array<abi::LineRow, 2> lines{{{0, 0}, {1, 0}}};
  abi::Location location{1, 1, 5, abi::Location::kNotInlined};
};

std::string parse_refusal(std::span<const std::byte> bytes) {
  return refusal_of([&] { SandboxFile::parse(bytes); });
}

TEST(SandboxFileTest, AcceptsAValidFileAndSkipsUnknownSections) {
  const Image image(SandboxFile::parse(SmallFile().sealed()));
  EXPECT_TRUE(image.exports("f"));
  EXPECT_EQ(image.file().data_size, 64);
  EXPECT_EQ(image.code()[0], std::byte{0xC3});
}

TEST(SandboxFileTest, NamesEachMalformation) {
  const std::vector<std::pair<const char*, void (*)(SmallFile&)>> cases = {
      {"a reserved field is set", [](SmallFile& file) { file.header.reserved = 1; }},
      {"a reserved field is set", [](SmallFile& file) { file.sections[0].reserved = 1; }},
      {"its processor level is unknown", [](SmallFile& file) { file.header.processor_level = 0; }},
      {"its processor level is unknown", [](SmallFile& file) { file.header.processor_level = 5; }},
      {"the section table lies outside the file", [](SmallFile& file) { file.header.section_count = 0x8000'0000; }},
      {"a section appears twice", [](SmallFile& file) { file.sections[9] = file.sections[0]; }},
      {"a section lies outside the file", [](SmallFile& file) { file.sections[0].offset = ~Word{3}; }},
      {"a section lies outside the file", [](SmallFile& file) { file.sections[0].size = ~Word{3}; }},
      {"a section's size in memory is wrong", [](SmallFile& file) { file.sections[0].memory_size = 9; }},
      {"a section's size in memory is wrong", [](SmallFile& file) { file.sections[2].memory_size = 7; }},
      {"a section's size in memory is wrong", [](SmallFile& file) { file.sections[2].memory_size = Word{1} << 32; }},
      {"a table ends in the middle of a row",
       [](SmallFile& file) { file.sections[3].size = file.sections[3].memory_size = 17; }},
      {"the strings do not start and end with a NUL", [](SmallFile& file) { file.strings.back() = 'x'; }},
      {"the strings do not start and end with a NUL", [](SmallFile& file) { file.strings.front() = 'x'; }},
      {"a name lies outside the strings", [](SmallFile& file) { file.globals[0].name = 8; }},
      {"a name lies outside the strings", [](SmallFile& file) { file.function.name = 8; }},
      {"a name lies outside the strings", [](SmallFile& file) { file.function.signature = 8; }},
      {"a name lies outside the strings", [](SmallFile& file) { file.location.function = 8; }},
      {"a name lies outside the strings", [](SmallFile& file) { file.location.file = 8; }},
      {"a global lies outside its section", [](SmallFile& file) { file.globals[0].size = 65; }},
      {"a global lies outside its section", [](SmallFile& file) { file.globals[0].flags = 0; }},
      {"a global lies outside its section", [](SmallFile& file) { file.globals[1].offset = 0xFFFF'FFFF; }},
      {"a function lies outside the code", [](SmallFile& file) { file.function.code_offset = 8; }},
      {"a function's pointer lacks its tag", [](SmallFile& file) { file.function.pointer = 0; }},
      {"a function's signature is invalid", [](SmallFile& file) { file.strings[4] = 'v'; }},
      {"a constructor has no signature",
       [](SmallFile& file) { file.function = {file.function.pointer, 1, 0, 0, abi::Function::kConstructor}; }},
      {"the unwind table is not sorted", [](SmallFile& file) { file.unwind[0].code_offset = 2; }},
      {"the line table is not sorted", [](SmallFile& file) { file.lines[0].code_offset = 2; }},
      {"a line has no location", [](SmallFile& file) { file.lines[1].location = 1; }},
      {"a location is inlined at a later one", [](SmallFile& file) { file.location.inlined_at = 0; }},
  };
  for (const auto& [cause, spoil] : cases) {
    SmallFile file;
    spoil(file);
    EXPECT_EQ(parse_refusal(file.sealed()), text("it is malformed: ", cause));
  }
}

TEST(SandboxFileTest, RefusesMoreGlobalsThanSlots) {
  SmallFile file;
  const std::size_t size = std::size_t{abi::kVersion1Pointers.first_sealed_slot()} * sizeof(abi::Global);
  file.sections[3] = {SectionKind::kGlobals, 0, sizeof(file), size, size};
  std::vector<std::byte> bytes = file.sealed();
  bytes.resize(bytes.size() + size);
  seal(bytes);
  EXPECT_EQ(parse_refusal(bytes), "it is malformed: it has too many globals");
}

TEST(SandboxFileTest, RefusesAnotherVersionOrKindOfFile) {
  SmallFile file;
  file.header.version = 3;
  EXPECT_EQ(parse_refusal(file.sealed()),
            "it has format version 3, and this runtime reads versions 1 to 2. "
            "Rebuild it with this release's cheri-jni cc.");
  file.header.magic[0] = '\x7F';
  EXPECT_EQ(parse_refusal(file.sealed()), "it is not a .sandbox file. Build one with cheri-jni cc.");
}

TEST(SandboxFileTest, RefusesEveryTruncationAndEveryFlippedByte) {
  const std::vector<std::byte> whole = SmallFile().sealed();
  for (std::size_t size = sizeof(abi::kMagic); size < whole.size(); ++size) {
    EXPECT_EQ(parse_refusal(std::span(whole).first(size)),
              size < sizeof(abi::Header) ? "it is truncated within its header"
                                         : text("it is truncated: it has ", size, " of its ", whole.size(), " bytes"));
  }
  for (std::size_t index = sizeof(abi::Header); index < whole.size(); ++index) {
    std::vector<std::byte> damaged = whole;
    damaged[index] ^= std::byte{0x10};
    EXPECT_EQ(parse_refusal(damaged), "it is damaged: its checksum is wrong");
  }
  std::vector<std::byte> longer = whole;
  longer.emplace_back();
  EXPECT_EQ(parse_refusal(longer), "it is malformed: there are bytes after its end");
}

TEST(SandboxFileTest, RefusesCodeThatThisProcessorCannotRun) {
  SandboxFile file;
  file.processor_level = 5;
  EXPECT_TRUE(refusal_of([&] { const Image image(file); }).starts_with("it needs an x86-64-v5 processor"));
}

TEST(SandboxFileTest, NamesThePathThatCannotBeRead) {
  FixedAuthority authority;
  const std::string pipe = text(::testing::TempDir(), "pipe-", getpid(), ".sandbox");
  EXPECT_EQ(refusal_of([&] { load(pipe, authority); }), text("cannot load ", pipe, ": No such file or directory"));
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  EXPECT_EQ(refusal_of([&] { load(pipe, authority); }), text("cannot load ", pipe, ": it is not a regular file"));
  unlink(pipe.c_str());
}

using ImageTest = ProbeTest;

TEST_F(ImageTest, FindsOnlyWhatIsExported) {
  EXPECT_TRUE(code->exports("Java_count"));
  EXPECT_TRUE(code->exports("cheri_jni_environment"));
  EXPECT_FALSE(code->exports("twice"));
  EXPECT_FALSE(probe->find_function("twice", "ll"));
  EXPECT_FALSE(probe->find_data("counter"));
  EXPECT_NE(probe.call("load_word", {probe->find_data("cheri_jni_environment").value_or(0)}), 0);
}

TEST_F(ImageTest, RefusesASignatureThatWouldExposeRegisters) {
  EXPECT_TRUE(probe->find_function("Java_load", "lli"));
  EXPECT_EQ(
      refusal_of([&] { probe->find_function("Java_load", "l"); }),
      "the C function Java_load has the signature long or pointer (long or pointer), but would be called as long or "
      "pointer ()");
  EXPECT_EQ(refusal_of([&] { probe->find_function("Java_nothing", "i"); }),
            "the C function Java_nothing has the signature void (), but would be called as int ()");
}

TEST_F(ImageTest, ChecksFunctionPointers) {
  const Word twice = probe.call("address_of_twice");
  ScriptedHost host;
  const abi::Arguments arguments{{21}, {}, nullptr, 0};
  EXPECT_EQ(probe->call(probe->check_function(GuestPointer(twice), "ll"), arguments, host).integer, 42);
  EXPECT_EQ(fault_of([&] { probe->check_function(GuestPointer(twice), "ld"); }).reason(), Reason::kBadIndirectCall);
  expect_fault(Reason::kBadIndirectCall, "0x2a is not a function that can be called from outside",
               [&] { probe->check_function(GuestPointer(42), "ll"); });
}

TEST_F(ImageTest, ContainsItsOwnStrings) {
  EXPECT_TRUE(code->contains_string("hello from the probe"));
  EXPECT_FALSE(code->contains_string("hello from"));
  EXPECT_FALSE(code->contains_string("runAndWaitFor"));
}

}  // namespace
}  // namespace cheri_jni::capability::testing

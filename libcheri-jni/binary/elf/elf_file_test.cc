#include "libcheri-jni/binary/elf/elf_file.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <random>

#include "libcheri-jni/binary/elf/forged_library_test.h"
#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::elf {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using enum BadFile::Kind;

Descriptor file_of(const std::string& bytes) {
  Descriptor file(memfd_create("library", MFD_CLOEXEC));
  EXPECT_EQ(write(file.get(), bytes.data(), bytes.size()), static_cast<ssize_t>(bytes.size()));
  return file;
}

using Refusal = std::optional<std::pair<BadFile::Kind, std::string>>;

Refusal read_all(const Descriptor& file) {
  try {
    const ElfFile library(file.get());
    static_cast<void>(library.linkage());
    static_cast<void>(library.exported_names());
    library.for_each_string([](std::string_view) {});
    static_cast<void>(library.packed_text());
    return std::nullopt;
  } catch (const BadFile& error) {
    return std::pair(error.kind(), error.what());
  }
}

TEST(ElfFileTest, ReadsTheDynamicTable) {
  const Descriptor file = file_of(
      ForgedLibrary(
          {{DT_SONAME, "liba.so.1"}, {DT_NEEDED, "libb.so"}, {DT_RUNPATH, "$ORIGIN"}, {DT_NULL, ""}, {DT_NEEDED, "no"}})
          .bytes());
  const ElfFile library(file.get());
  EXPECT_EQ(library.linkage().soname, "liba.so.1");
  EXPECT_THAT(library.linkage().needed, ElementsAre("libb.so"));
  EXPECT_THAT(library.linkage().search_paths, ElementsAre("$ORIGIN"));
  EXPECT_THAT(library.exported_names(), ElementsAre("exported"));
  EXPECT_FALSE(library.is_program());
}

TEST(ElfFileTest, ReadsWhatALinkerWrote) {
  const Descriptor loader(open(arch::kDynamicLoader, O_RDONLY | O_CLOEXEC));
  EXPECT_THAT(ElfFile(loader.get()).exported_names(), Contains("__tls_get_addr"));
  EXPECT_THAT(read_linkage("/proc/self/exe").value_or(Linkage()).needed, Contains("libc.so.6"));
  EXPECT_FALSE(read_linkage("/no/such/file"));
}

TEST(ElfFileTest, FindsStringsThatSpanTwoReads) {
  ForgedLibrary forged;
  forged.strings.resize((64 << 10) - sizeof forged.image - 3);
  forged.add_string("across");
  forged.add_string("cut" + std::string(ElfFile::kLongestString, 'x'));
  forged.add_string("line\nend");
  forged.image.segments[0].p_filesz = forged.bytes().size();
  forged.add_string("not loaded");
  const Descriptor file = file_of(forged.bytes());
  std::vector<std::string> found;
  ElfFile(file.get()).for_each_string([&](std::string_view string) { found.emplace_back(string); });
  found.erase(found.begin(), std::ranges::find(found, "imported"));
  EXPECT_THAT(found, ElementsAre("imported", "across", std::string(ElfFile::kLongestString, 'x'), "end"));
}

TEST(ElfFileTest, FindsStringsAtEveryPlace) {
  ForgedLibrary forged;
  forged.add_string("first");
  std::vector<std::string> added = {"first"};
  for (std::size_t count = 0; count < 2000; ++count) {
    const std::string before(count % 3, count % 2 == 0 ? '\0' : '\t');
    added.emplace_back(1 + count * count % 131, static_cast<char>(' ' + count % 224));
    forged.add_string(before + added.back());
  }
  forged.image.segments[0].p_filesz = forged.bytes().size();
  std::vector<std::string> found;
  ElfFile(file_of(forged.bytes()).get()).for_each_string([&](std::string_view string) { found.emplace_back(string); });
  found.erase(found.begin(), std::ranges::find(found, "first"));
  EXPECT_EQ(found, added);
}

TEST(ElfFileTest, OnlyRustAndGoHavePackedText) {
  const auto packed_text_with = [](const std::string& mark) {
    ForgedLibrary forged;
    forged.strings.resize((64 << 10) - sizeof forged.image - 3);
    forged.add_string("a/Span<init>(II)V\nnext" + mark);
    forged.image.segments[0].p_filesz = forged.bytes().size();
    return ElfFile(file_of(forged.bytes()).get()).packed_text();
  };
  for (const char* mark : {"/rustc/", "\xFF Go buildinf:"}) {
    EXPECT_THAT(packed_text_with(mark), testing::HasSubstr(std::string("a/Span<init>(II)V") + '\0' + "next"));
  }
  EXPECT_EQ(packed_text_with(""), "");
}

TEST(ElfFileTest, SaysWhyItRefusesAFile) {
  const auto refuses = [](BadFile::Kind kind, const char* cause, void (*damage)(ForgedLibrary::Image&)) {
    ForgedLibrary forged({{DT_NEEDED, "libb.so"}});
    damage(forged.image);
    EXPECT_EQ(read_all(file_of(forged.bytes())), Refusal({kind, cause}));
  };
  const char* foreign = "it is not a shared library for x86-64";
  const char* truncated = "it is truncated or damaged";
  const char* too_large = "one of its tables is too large";
  refuses(kDamaged, "it is not an ELF file", [](auto& image) { image.header.e_ident[0] = '#'; });
  refuses(kOtherPlatform, foreign, [](auto& image) { image.header.e_machine = EM_NONE; });
  refuses(kOtherPlatform, foreign, [](auto& image) { image.header.e_ident[EI_OSABI] = ELFOSABI_FREEBSD; });
  refuses(kNoLibrary, foreign, [](auto& image) { image.header.e_type = ET_REL; });
  refuses(kNoLibrary, "it has no table of symbols", [](auto& image) { image.segments[1].p_filesz = 0; });
  refuses(kDamaged, "it has no table of symbols", [](auto& image) { image.table[4].d_un.d_val = 1 << 30; });
  refuses(kDamaged, truncated, [](auto& image) { image.header.e_phoff = -8; });
  refuses(kDamaged, truncated, [](auto& image) { ++image.segments[0].p_filesz; });
  refuses(kDamaged, truncated, [](auto& image) { image.hash[1] = 1000; });
  refuses(kDamaged, too_large, [](auto& image) { image.table[1].d_un.d_val = -1; });
  refuses(kDamaged, too_large, [](auto& image) { image.table.fill(image.table[4]); });
  refuses(kDamaged, "its segments overlap",
          [](auto& image) { image.segments[2] = image.segments[3] = image.segments[0]; });
  EXPECT_EQ(read_all(Descriptor(open("/", O_RDONLY | O_CLOEXEC))), Refusal({kNoLibrary, "it is not a regular file"}));
}

TEST(ElfFileTest, AFileThatShrinksIsRefused) {
  const Descriptor file = file_of(ForgedLibrary().bytes());
  const ElfFile library(file.get());
  ASSERT_EQ(ftruncate(file.get(), 100), 0);
  EXPECT_THAT([&] { return library.exported_names(); }, testing::ThrowsMessage<BadFile>("it cannot be read"));
}

TEST(ElfFileTest, DamagedFilesAreReadOrRefused) {
  const std::string original = ForgedLibrary({{DT_SONAME, "liba.so"}, {DT_NEEDED, "libb.so"}}).bytes();
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string bytes = original;
    for (int i = 0; i < 4; ++i) {
      bytes[random() % (offsetof(ForgedLibrary::Image, table) + 8 * sizeof(Elf64_Dyn))] = static_cast<char>(random());
    }
    refused += read_all(file_of(bytes)) ? 1 : 0;
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 1000);
}

}  // namespace
}  // namespace cheri_jni::elf

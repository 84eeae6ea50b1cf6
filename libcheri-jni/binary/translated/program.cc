#include "libcheri-jni/binary/translated/program.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::binary::translated {
namespace {

using enum Window::Placement;

constexpr Word kStackSize = 8 << 20;
constexpr Word kPageMask = CHERI_JNI_PAGE - 1;

// The file is the one that loaded the JVM. Whatever it holds, the window keeps it in bounds.
struct Loader {
  Elf64_Ehdr header{};
  Word base = 0;
};

Loader map_segments(Window& window) {
  const Descriptor file(open(translator::kDynamicLoader, O_RDONLY | O_CLOEXEC));
  Loader loader;
  std::array<Elf64_Phdr, 32> table{};
  if (!file.is_open() || pread(file.get(), &loader.header, sizeof loader.header, 0) < 0 ||
      pread(file.get(), table.data(), sizeof table, static_cast<off_t>(loader.header.e_phoff)) < 0) {
    fail_setup(text("cannot start a translated sandbox: reading ", translator::kDynamicLoader));
  }
  std::vector<Elf64_Phdr> segments(table.begin(),
                                   table.begin() + std::min<std::size_t>(loader.header.e_phnum, table.size()));
  std::erase_if(segments, [](const Elf64_Phdr& segment) { return segment.p_type != PT_LOAD; });
  system_calls::require(!segments.empty(), ENOEXEC);
  const Word size = (segments.back().p_vaddr + segments.back().p_memsz + kPageMask) & ~kPageMask;
  loader.base = window.map(0, size, kAnywhere, PROT_READ | PROT_WRITE, {});
  for (const Elf64_Phdr& segment : segments) {
    const Word begin = loader.base + (segment.p_vaddr & ~kPageMask);
    const Word end = loader.base + segment.p_vaddr + segment.p_filesz;
    const int protection =
        PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    window.map(begin, (end - begin + kPageMask) & ~kPageMask, kReplacing, protection,
               {file.get(), segment.p_offset & ~kPageMask});
    const std::vector<char> zeros(segment.p_memsz > segment.p_filesz ? -end & kPageMask : 0);
    system_calls::require(zeros.empty() || window.write(GuestPointer(end), zeros.data(), zeros.size()), ENOEXEC);
  }
  return loader;
}

// Fills from the top down.
class Stack {
 public:
  explicit Stack(Window& window) : window_(window) {
    const Word bottom = window.map(0, kStackSize, kAnywhere, PROT_READ | PROT_WRITE, {});
    window.protect(bottom, CHERI_JNI_PAGE, PROT_NONE);
    top_ = bottom + kStackSize;
  }

  Word push(const void* bytes, std::size_t size) {
    top_ = (top_ - size) & ~Word{15};
    system_calls::require(size < kStackSize / 2 && window_.write(GuestPointer(top_), bytes, size), E2BIG);
    return top_;
  }
  Word push(const std::string& string) { return push(string.c_str(), string.size() + 1); }

 private:
  Window& window_;
  Word top_ = 0;
};

Program prepare(Window& window, const std::vector<std::string>& arguments,
                const std::vector<std::string>& environment) {
  const Loader loader = map_segments(window);
  Stack stack(window);
  std::vector<Word> words = {arguments.size() + 1, stack.push(translator::kDynamicLoader)};
  for (const auto* strings : {&arguments, &environment}) {
    for (const std::string& string : *strings) {
      words.push_back(stack.push(string));
    }
    words.push_back(0);
  }
  std::array<std::byte, 16> random{};
  system_calls::checked(getrandom(random.data(), random.size(), 0));

  // There is no AT_SYSINFO_EHDR, as the kernel's own code and data lie outside the window.
  std::vector<std::array<Word, 2>> facts = {{AT_PHDR, loader.base + loader.header.e_phoff},
                                            {AT_PHENT, sizeof(Elf64_Phdr)},
                                            {AT_PHNUM, loader.header.e_phnum},
                                            {AT_ENTRY, loader.base + loader.header.e_entry},
                                            {AT_EXECFN, words[1]},
                                            {AT_PLATFORM, stack.push(translator::kPlatform)},
                                            {AT_RANDOM, stack.push(random.data(), random.size())},
                                            {AT_SECURE, 0}};
  for (const Word type : {AT_PAGESZ, AT_CLKTCK, AT_UID, AT_EUID, AT_GID, AT_EGID}) {
    facts.push_back({type, getauxval(type)});
  }
  facts.push_back({AT_NULL, 0});
  for (const auto& fact : facts) {
    words.insert(words.end(), fact.begin(), fact.end());
  }
  Program program{{}, std::string(reinterpret_cast<const char*>(facts.data()), facts.size() * sizeof facts[0])};
  translator::stack_in(program.start.registers) = stack.push(words.data(), words.size() * sizeof(Word));
  program.start.registers.rip = loader.base + loader.header.e_entry;
  return program;
}

}  // namespace

Program map_loader(Window& window, const std::vector<std::string>& arguments,
                   const std::vector<std::string>& environment) {
  try {
    return prepare(window, arguments, environment);
  } catch (const system_calls::CallError& error) {
    errno = error.number;
    fail_setup(text("cannot start a translated sandbox: mapping ", translator::kDynamicLoader));
  }
}

}  // namespace cheri_jni::binary::translated

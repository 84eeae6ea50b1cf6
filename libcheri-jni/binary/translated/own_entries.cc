#include "libcheri-jni/binary/translated/own_entries.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/times.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_error.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::binary::translated {
namespace {

using system_calls::Access;
using system_calls::checked;
using system_calls::require;
using Guest = TranslatedBaseline::Guest;

std::string describe_mappings(const Guest& guest) {
  std::vector<Window::Entry> entries = guest.window.entries();
  std::ranges::sort(entries, {}, &Window::Entry::begin);
  std::string lines;
  for (const auto& [begin, end, mapping] : entries) {
    const auto right = [&](int bit, char letter) { return (mapping.protection & bit) != 0 ? letter : '-'; };
    const bool is_file = mapping.path != nullptr;
    const Word offset = is_file ? mapping.file_shift + begin % CHERI_JNI_SPAN : 0;
    lines += text(hexadecimal(begin).substr(2), '-', hexadecimal(end).substr(2), ' ', right(PROT_READ, 'r'),
                  right(PROT_WRITE, 'w'), right(PROT_EXEC, 'x'), is_file && mapping.is_shared ? "s " : "p ",
                  hexadecimal(offset).substr(2), " 00:00 0 ", is_file ? *mapping.path : "", '\n');
  }
  return lines;
}

Word mapped_bytes(const Guest& guest) {
  Word bytes = 0;
  for (const Window::Entry& entry : guest.window.entries()) {
    bytes += entry.mapping.protection != PROT_NONE ? entry.end - entry.begin : 0;
  }
  return bytes;
}

std::string describe_status(const Guest& guest) {
  return text("Name:\tjava\nState:\tR (running)\nTgid:\t", getpid(), "\nPid:\t", getpid(), "\nTracerPid:\t0\nVmSize:\t",
              mapped_bytes(guest) >> 10, " kB\nVmRSS:\t", guest.bytes_in_use() >> 10, " kB\nThreads:\t",
              guest.threads.count(), '\n');
}

std::string describe_pages(const Guest& guest) {
  return text(mapped_bytes(guest) / CHERI_JNI_PAGE, ' ', guest.bytes_in_use() / CHERI_JNI_PAGE, " 0 0 0 0 0\n");
}

// The processor times are the JVM's, as from `times`. The fields that are left are zero.
std::string describe_numbers(const Guest& guest) {
  constexpr int kFieldsAfterSize = 28;
  tms spent{};
  times(&spent);
  std::string line =
      text(getpid(), " (java) R 0 0 0 0 -1 0 0 0 0 0 ", spent.tms_utime, ' ', spent.tms_stime, " 0 0 20 0 ",
           guest.threads.count(), " 0 0 ", mapped_bytes(guest), ' ', guest.bytes_in_use() / CHERI_JNI_PAGE);
  for (int i = 0; i < kFieldsAfterSize; ++i) {
    line += " 0";
  }
  return line + '\n';
}

}  // namespace

TranslatedBaseline::TranslatedBaseline(Libraries& libraries, TemporaryDirectory& temporary_directory, Guest guest)
    : ProcessBaseline(libraries, getpid(), temporary_directory),
      guest_(std::move(guest)),
      directory_(text("/proc/", getpid())),
      files_directory_(temporary_directory) {}

// Null unless the entry is made up.
TranslatedBaseline::Describe TranslatedBaseline::describer_of(const std::string& path) const {
  static constexpr auto kEntries = std::to_array<std::pair<std::string_view, Describe>>({
      {"auxv", [](const Guest& guest) { return guest.auxiliary_vector; }},
      {"cmdline", [](const Guest&) { return text("java", '\0'); }},
      {"maps", describe_mappings},
      {"stat", describe_numbers},
      {"statm", describe_pages},
      {"status", describe_status},
  });
  const auto* found = std::ranges::find(kEntries, system_calls::name_of(path), &decltype(kEntries)::value_type::first);
  return found != kEntries.end() && system_calls::parent_of(path) == directory_ ? found->second : nullptr;
}

bool TranslatedBaseline::is_own_process_entry(const std::string& path, Access access) {
  if (!system_calls::is_within(path, directory_)) {
    return ProcessBaseline::is_own_process_entry(path, access);
  }
  const std::string entry = path.substr(directory_.size());
  // How threads are named.
  if (int id = 0; std::sscanf(entry.c_str(), "/task/%9d", &id) == 1 && entry == text("/task/", id, "/comm")) {
    bool is_allowed = false;
    guest_.threads.with_thread(GuestInteger<pid_t>(id), [&](const GuestThread& thread) {
      is_allowed = thread.is_librarys && thread.host_id == id;
    });
    return is_allowed;
  }
  constexpr auto kReal =
      std::to_array<std::string_view>({"/cgroup", "/comm", "/cpuset", "/limits", "/mountinfo", "/mounts"});
  return (access == Access::kLook && (entry.empty() || entry == "/exe" || entry == "/fd" || entry == "/task")) ||
         (access != Access::kWrite &&
          (describer_of(path) != nullptr || std::ranges::find(kReal, entry) != kReal.end()));
}

// It throws if it cannot make the file, as the real one must not be opened instead.
Descriptor TranslatedBaseline::substitute(const std::string& path) {
  const Describe describe = describer_of(path);
  if (describe == nullptr) {
    return ProcessBaseline::substitute(path);
  }
  // A description can take much time and memory, and the guest can keep one for each descriptor. So they are made one
  // at a time, and one that a pipe would not hold goes where the guest could write as much anyway.
  constexpr std::size_t kLargestInMemory = 64 << 10;
  const std::lock_guard lock(describing_);
  require(!guest_.is_killed(), EINTR);
  const std::string content = describe(guest_);
  const bool is_large = content.size() > kLargestInMemory;
  if (is_large && !files_directory_.restore()) {
    system_calls::refuse("read so long an entry of /proc/self while it has no TMPDIR", ENOENT);
  }
  const Descriptor file = is_large ? system_calls::open_exactly(files_directory_.path(), O_TMPFILE | O_RDWR, S_IRUSR)
                                   : Descriptor(memfd_create("proc", MFD_CLOEXEC));
  require(std::cmp_equal(checked(write(checked(file.get()), content.data(), content.size())), content.size()), ENOSPC);
  // The guest may get this very descriptor.
  return Descriptor(checked(open(system_calls::alias_of(file.get()).c_str(), O_PATH | O_CLOEXEC)));
}

}  // namespace cheri_jni::binary::translated

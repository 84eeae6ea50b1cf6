#include "libcheri-jni/binary/translated/memory_calls.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "libcheri-jni/binary/region/range_map.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_policy.h"

namespace cheri_jni::binary::translated {
namespace {

using system_calls::checked;
using system_calls::known_flags;
using system_calls::refuse;
using system_calls::require;
using system_calls::require_flags;
using system_calls::TableCaller;

constexpr int kAnyProtection = PROT_READ | PROT_WRITE | PROT_EXEC;
constexpr int kDiscardLockedPages = 24;  // MADV_DONTNEED_LOCKED, which the C library's headers may lack.

// No signal ends a call that only brings pages in. So such a call does this much, and then looks whether to go on.
constexpr Word kLongestStep = 8 << 20;

// The window checks these.
Word address_of(const GuestCall& call) { return call.arguments.pointer(0).unchecked(); }
Word pages_of(const GuestCall& call, std::size_t argument) {
  const std::optional<std::size_t> size = call.arguments.size(argument).between(0, CHERI_JNI_SPAN);
  require(size.has_value(), ENOMEM);
  return round_up(size.value_or(0), CHERI_JNI_PAGE);
}

// A driver's pages could be anything, and huge pages are larger than the guest asks for. /dev/zero is no file at all.
Backing backing_for(int file, Word offset, bool is_shared) {
  struct stat status{};
  struct statfs file_system{};
  checked(fstat(file, &status));
  checked(fstatfs(file, &file_system));
  if (S_ISCHR(status.st_mode) && status.st_rdev == makedev(MEM_MAJOR, 5) && !is_shared) {
    return {};
  }
  if (S_ISCHR(status.st_mode) || file_system.f_type == HUGETLBFS_MAGIC || file_system.f_type == SYSFS_MAGIC) {
    refuse("map a device or huge pages into a translated sandbox", ENODEV);
  }
  require(S_ISREG(status.st_mode), ENODEV);
  return {file, offset, is_shared};
}

std::int64_t map(const GuestCall& call, RuntimeFiles& files) {
  using enum Window::Placement;
  const int protection = known_flags(call.arguments.integer(2), kAnyProtection);
  const GuestInteger<int> flags = call.arguments.integer(3);
  const int type = known_flags(flags, MAP_TYPE);
  const Word offset = call.arguments.size(5).unchecked();
  const Word size = pages_of(call, 1);
  require(size != 0 && offset % CHERI_JNI_PAGE == 0 &&
              (type == MAP_PRIVATE || type == MAP_SHARED || type == MAP_SHARED_VALIDATE),
          EINVAL);
  require(type != MAP_SHARED_VALIDATE || known_flags(flags, MAP_SYNC) == 0, EOPNOTSUPP);
  const bool is_shared = type != MAP_PRIVATE;
  const Window::Placement placement = known_flags(flags, MAP_FIXED_NOREPLACE) != 0
                                          ? kIfFree
                                          : (known_flags(flags, MAP_FIXED) != 0 ? kReplacing : kAnywhere);
  const auto map_as = [&](const Backing& backing) {
    return static_cast<std::int64_t>(call.window.map(address_of(call), size, placement, protection, backing));
  };
  if (known_flags(flags, MAP_ANONYMOUS) != 0) {
    if (is_shared) {
      refuse("share anonymous memory outside its heap", ENOMEM);  // It would escape the memory limit.
    }
    return map_as({});
  }
  const GuestInteger<int> number = call.arguments.integer(4);
  if (const std::shared_ptr<const int> file = files.runtime_file(number)) {
    return map_as({*file, offset, is_shared, is_shared && number == CHERI_JNI_MEMORY_FILE});
  }
  return call.checks.with_broker([&](TableCaller& caller) {
    const auto file = caller.file_to_map(number, is_shared && (protection & PROT_WRITE) != 0);
    return map_as(backing_for(file->get(), offset, is_shared));
  });
}

std::int64_t unmap(const GuestCall& call) {
  const Word address = address_of(call);
  require(address % CHERI_JNI_PAGE == 0 && address < translator::kAddressLimit &&
              call.arguments.size(1).between(1, CHERI_JNI_SPAN - address % CHERI_JNI_SPAN).has_value(),
          EINVAL);
  if (Window::can_map(address, pages_of(call, 1))) {
    call.window.unmap(address, pages_of(call, 1));
  }
  return 0;
}

std::int64_t protect(const GuestCall& call) {
  if (call.number == SYS_pkey_mprotect && call.arguments.integer(3) != -1) {
    refuse("use protection keys", EINVAL);
  }
  // The loader asks for PROT_GROWSDOWN to make the first stack executable, which the library never runs on.
  const int protection = require_flags(call.arguments.integer(2), kAnyProtection | PROT_GROWSDOWN);
  require(address_of(call) % CHERI_JNI_PAGE == 0, EINVAL);
  if (const Word size = pages_of(call, 1); size != 0) {
    call.window.protect(address_of(call), size, protection & kAnyProtection);
  }
  return 0;
}

Word grow_elsewhere(Window& window, Word address, Word size, Word new_size) {
  const Word target = window.map(0, new_size, Window::Placement::kAnywhere, PROT_NONE, {});
  try {
    window.remap(address, size, target, new_size);
  } catch (const system_calls::CallError&) {
    window.unmap(target, new_size);
    throw;
  }
  if (size != 0) {
    window.unmap(address, size);
  }
  return target;
}

std::int64_t remap(const GuestCall& call) {
  const int flags = require_flags(call.arguments.integer(3), MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP);
  const Word address = address_of(call);
  const Word size = pages_of(call, 1);
  const Word new_size = pages_of(call, 2);
  require(address % CHERI_JNI_PAGE == 0 && new_size != 0, EINVAL);
  require(call.window.is_mapped(GuestPointer(address)), EFAULT);
  const bool is_fixed = (flags & MREMAP_FIXED) != 0;
  const Word target = is_fixed ? call.arguments.pointer(4).unchecked() : address;
  if (!is_fixed && new_size <= size) {
    if (new_size != size) {
      call.window.unmap(address + new_size, size - new_size);
    }
  } else if (!is_fixed && (flags & MREMAP_MAYMOVE) != 0) {
    return static_cast<std::int64_t>(grow_elsewhere(call.window, address, size, new_size));
  } else {
    require(!is_fixed || target >= address + size || address >= target + new_size, EINVAL);
    call.window.remap(address, size, target, new_size);
    if (is_fixed && size != 0 && (flags & MREMAP_DONTUNMAP) == 0) {
      call.window.unmap(address, size);
    }
  }
  return static_cast<std::int64_t>(target);
}

void apply(const GuestCall& call, const std::function<int(std::byte*, std::size_t)>& action, unsigned mask = 0,
           unsigned traits = 0) {
  require(address_of(call) % CHERI_JNI_PAGE == 0, EINVAL);
  if (const Word size = pages_of(call, 1); size != 0) {
    call.window.apply(address_of(call), size, action, mask, traits);
  }
}

// For what may take long, and changes no mapping: it runs with the window unlocked.
std::int64_t apply_in_steps(const GuestCall& call, const std::function<int(std::byte*, std::size_t)>& action) {
  apply(call, [](std::byte*, std::size_t) { return 0; });
  const Word size = pages_of(call, 1);
  for (Word done = 0; done < size; done += kLongestStep) {
    require(!call.checks.has_ended(), EINTR);
    checked(action(call.place(0, size) + done, std::min(size - done, kLongestStep)));
  }
  return 0;
}

std::int64_t advise(const GuestCall& call) {
  const int advice = call.arguments.integer(2).unchecked();
  const auto give_advice = [advice](std::byte* pages, std::size_t size) { return madvise(pages, size, advice); };
  switch (advice) {
    case MADV_NORMAL:
    case MADV_RANDOM:
    case MADV_SEQUENTIAL:
      static_assert(MADV_RANDOM == Mapping::kRandom && MADV_SEQUENTIAL == Mapping::kSequential);
      apply(call, give_advice, Mapping::kRandom | Mapping::kSequential, static_cast<unsigned>(advice));
      return 0;
    case MADV_DONTNEED:
    case kDiscardLockedPages:
    case MADV_FREE:
    case MADV_REMOVE:
    case MADV_COLD:
      apply(call, give_advice);
      return 0;
    case MADV_WILLNEED:
    case MADV_PAGEOUT:
    case MADV_POPULATE_READ:
    case MADV_POPULATE_WRITE:
      return apply_in_steps(call, give_advice);
    // These are hints, or concern only fork and core dumps, which a sandbox does not have.
    case MADV_HUGEPAGE:
    case MADV_NOHUGEPAGE:
    case MADV_MERGEABLE:
    case MADV_UNMERGEABLE:
    case MADV_DONTFORK:
    case MADV_DOFORK:
    case MADV_KEEPONFORK:
    case MADV_DONTDUMP:
    case MADV_DODUMP:
      apply(call, [](std::byte*, std::size_t) { return 0; });
      return 0;
    default:
      throw system_calls::CallError{EINVAL};  // As from a kernel that is too old to know it.
  }
}

// Unlike the others, these take any address.
std::int64_t lock(const GuestCall& call) {
  const Word begin = round_down(address_of(call), CHERI_JNI_PAGE);
  const Word size = address_of(call) - begin + std::min<Word>(call.arguments.size(1).unchecked(), CHERI_JNI_SPAN);
  const GuestCall aligned{
      call.number, system_calls::CallArguments({begin, size}), call.window, call.threads, call.thread, call.checks};
  if (call.number == SYS_munlock) {
    apply(aligned, munlock, Mapping::kLocked, 0);
    return 0;
  }
  return call.checks.with_broker([&](TableCaller& caller) {
    const system_calls::PermittedCall permitted =
        system_calls::CallPolicy::permit(caller.authority(), caller, call.number,
                                         call.number == SYS_mlock ? "mlock" : "mlock2", system_calls::Offer::kByGrant);
    apply(
        aligned, [](std::byte* pages, std::size_t count) { return mlock2(pages, count, MLOCK_ONFAULT); },
        Mapping::kLocked, Mapping::kLocked);
    if (*permitted == SYS_mlock || known_flags(call.arguments.integer(2), MLOCK_ONFAULT) == 0) {
      apply_in_steps(aligned,
                     [](std::byte* pages, std::size_t count) { return madvise(pages, count, MADV_POPULATE_READ), 0; });
    }
    return 0;
  });
}

std::int64_t synchronize(const GuestCall& call) {
  const int flags = require_flags(call.arguments.integer(2), MS_ASYNC | MS_INVALIDATE | MS_SYNC);
  apply(call, [](std::byte*, std::size_t) { return 0; });
  const Word size = pages_of(call, 1);
  return checked(msync(call.place(0, size), size, flags));
}

std::int64_t report_residence(const GuestCall& call) {
  std::byte* answers = call.place(2, pages_of(call, 1) / CHERI_JNI_PAGE);
  return apply_in_steps(call, [&](std::byte* pages, std::size_t size) {
    return mincore(pages, size,
                   reinterpret_cast<unsigned char*>(std::exchange(answers, answers + size / CHERI_JNI_PAGE)));
  });
}

}  // namespace

std::optional<std::int64_t> serve_memory_call(const GuestCall& call, RuntimeFiles& files) {
  switch (call.number) {
    case SYS_mmap:
      return map(call, files);
    case SYS_munmap:
      return unmap(call);
    case SYS_mprotect:
    case SYS_pkey_mprotect:
      return protect(call);
    case SYS_mremap:
      return remap(call);
    case SYS_madvise:
      return advise(call);
    case SYS_mlock:
    case SYS_mlock2:
    case SYS_munlock:
      return lock(call);
    case SYS_mlockall:
    case SYS_munlockall:
      refuse("lock or unlock all of the JVM's memory", EPERM);
    case SYS_msync:
      return synchronize(call);
    case SYS_mincore:
      return report_residence(call);
    case SYS_brk:
      return 0;  // The break cannot move, so malloc maps memory. Libraries get the runtime's own brk.
    default:
      return std::nullopt;
  }
}

std::optional<std::int64_t> serve_runtime_file_call(const GuestCall& call, RuntimeFiles& files) {
  const GuestInteger<int> number = call.arguments.integer(0);
  const std::shared_ptr<const int> file = files.runtime_file(number);
  if (file == nullptr) {
    return std::nullopt;
  }
  const std::size_t size = system_calls::at_most(call.arguments.size(2), kLongestStep);
  const auto offset = [&](std::size_t argument) { return call.arguments.offset(argument).unchecked(); };
  struct stat status{};
  switch (call.number) {
    case SYS_close:
      files.close_runtime_file(number);
      return 0;
    case SYS_fstat:
      checked(fstat(*file, &status));
      call.store(1, status);
      return 0;
    case SYS_pread64:
      return checked(pread(*file, call.place(1, size), size, offset(3)));
    case SYS_pwrite64:
      return checked(pwrite(*file, call.place(1, size), size, offset(3)));
    case SYS_lseek:  // Nobody relies on the position.
      return checked(lseek(*file, offset(1), call.arguments.integer(2).unchecked()));
    case SYS_fallocate:
      require(call.arguments.integer(1) == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE), EINVAL);
      return checked(fallocate(*file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset(2), offset(3)));
    default:
      return std::nullopt;
  }
}

}  // namespace cheri_jni::binary::translated

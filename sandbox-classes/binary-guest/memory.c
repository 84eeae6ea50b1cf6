// A free page of the heap is a hole in the shared file, mapped with no access. So mapping fresh memory is one mprotect.
#include "sandbox-classes/binary-guest/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox-classes/binary-guest/free_ranges.h"
#include "sandbox-classes/binary-guest/runtime.h"

enum { LARGEST_EAGER_COPY = 16 << 20 };

// From Linux 5.18 and 6.13. The C library's headers may lack them.
enum { ADVICE_DONTNEED_LOCKED = 24, ADVICE_GUARD_INSTALL = 102 };

// What the library asked for, which for a page of the shared file is not what the kernel was told.
enum trait { PROTECTION = PROT_READ | PROT_WRITE | PROT_EXEC, SHARED = 8, OF_FILE = 16 };

static uint8_t* page_states;
static uint8_t* page_traits;

static uint32_t memory_lock;
static bool is_heap_exposed;  // The JVM goes by the last answer of expose_heap.

static uint64_t whole_pages(uint64_t size) { return (size + CHERI_JNI_PAGE - 1) & -(uint64_t)CHERI_JNI_PAGE; }
static uint64_t file_offset(uint64_t address) { return cheri_jni_heap_offset(&layout) + (address - layout.heap); }
static uint8_t* state_of(uint64_t address) { return &page_states[(address - layout.heap) / CHERI_JNI_PAGE]; }

static uint8_t page_state(uint64_t address) { return *state_of(address); }
static uint8_t* traits_of(uint64_t address) { return &page_traits[(address - layout.heap) / CHERI_JNI_PAGE]; }
static bool is_overlaid(uint64_t address) { return (page_state(address) & CHERI_JNI_PAGE_OVERLAID) != 0; }

// A long run of zeros is given back with `advice`, so that a huge reservation leaves nothing behind.
static void fill_table(uint8_t* entries, uint64_t count, int value, int advice) {
  const uint64_t head = -(uint64_t)entries % CHERI_JNI_PAGE;
  const uint64_t middle = value == 0 && count >= 1 << 20 ? (count - head) & -(uint64_t)CHERI_JNI_PAGE : 0;
  if (middle != 0 && RAW_SYSCALL(SYS_madvise, entries + head, middle, advice) == 0) {
    memset(entries, 0, head);
    memset(entries + head + middle, 0, count - head - middle);
  } else {
    memset(entries, value, count);
  }
}

static void describe_pages(uint64_t address, uint64_t size, int state, int traits) {
  fill_table(state_of(address), size / CHERI_JNI_PAGE, state, MADV_REMOVE);
  fill_table(traits_of(address), size / CHERI_JNI_PAGE, traits, MADV_DONTNEED);
}

// How many of these bytes, from the first on, are mapped alike. The first is mapped.
static uint64_t alike_bytes(uint64_t address, uint64_t size) {
  size = MIN(size, taken_bytes_at(address));
  uint64_t done = 0;
  while (done < size && *traits_of(address + done) == *traits_of(address) &&
         is_overlaid(address + done) == is_overlaid(address)) {
    done += CHERI_JNI_PAGE;
  }
  return done;
}

// For a call that fails only because of the sandbox.
static long refuse(enum cheri_jni_notice notice, int error) {
  give_notice(notice);
  return -error;
}

bool is_in_heap(uint64_t address, uint64_t size) {
  return address - layout.heap < layout.heap_size && size <= layout.heap_size - (address - layout.heap);
}

bool is_lent(uint64_t address) {
  return cheri_jni_is_shadow(address) &&
         (is_in_heap(cheri_jni_heap_address(address), 1) || cheri_jni_is_buffer_loan(layout.origin, address));
}

static bool is_in_pool(uint64_t address) {
  return layout.pool_size != 0 && address + CHERI_JNI_HIGH_POOL_BELOW - layout.origin <
                                      CHERI_JNI_HIGH_POOL_BELOW + CHERI_JNI_LOW_POOL + CHERI_JNI_LOW_POOL_SIZE;
}

// Anything else goes to the kernel, which has the right error for it.
static bool is_heap_range(uint64_t address, uint64_t size) {
  return address % CHERI_JNI_PAGE == 0 && size != 0 && is_in_heap(address, size);
}

static uint8_t state_for(int protection) {
  if ((protection & PROT_WRITE) != 0) {
    return CHERI_JNI_PAGE_READABLE | CHERI_JNI_PAGE_WRITABLE;
  }
  return (protection & PROT_READ) != 0 ? CHERI_JNI_PAGE_READABLE : 0;
}

static long map_part(uint64_t address, uint64_t size, int protection, int placement, long file, uint64_t offset) {
  const long result =
      RAW_SYSCALL(SYS_mmap, address, size, protection, MAP_SHARED | MAP_NORESERVE | placement, file, offset);
  return result < 0 ? result : 0;
}

static long map_shared_file(uint64_t address, uint64_t size, int protection, int placement) {
  return map_part(address, size, protection, placement, memory_descriptor,
                  file_offset(cheri_jni_heap_address(address)));
}

// Leaves alone what is zero already, as writing would give it memory. Under the lock.
static long write_zeros(uint64_t offset, uint64_t size) {
  static uint8_t bytes[256 << 10];
  static const uint8_t zeros[CHERI_JNI_PAGE];
  for (uint64_t done = 0; done < size; done += sizeof bytes) {
    const long count =
        RAW_SYSCALL(SYS_pread64, memory_descriptor, bytes, MIN(size - done, sizeof bytes), offset + done);
    long result = count;
    for (long page = 0; result >= 0 && page < count; page += CHERI_JNI_PAGE) {
      if (memcmp(bytes + page, zeros, sizeof zeros) != 0) {
        result = RAW_SYSCALL(SYS_pwrite64, memory_descriptor, zeros, sizeof zeros, offset + done + (uint64_t)page);
      }
    }
    if (result < 0) {
      return result;
    }
  }
  return 0;
}

// gVisor cannot take pages out of a file.
static long punch_hole(uint64_t address, uint64_t size) {
  const long error = RAW_SYSCALL(SYS_fallocate, memory_descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                 file_offset(address), size);
  return error == -EOPNOTSUPP ? write_zeros(file_offset(address), size) : error;
}

// How many of these bytes, from the first on, have the same state and traits.
static uint64_t same_bytes(uint64_t address, uint64_t size) {
  uint64_t done = 0;
  while (done < size && page_state(address + done) == page_state(address) &&
         *traits_of(address + done) == *traits_of(address)) {
    done += CHERI_JNI_PAGE;
  }
  return done;
}

static void note_exposure_changed(void) {
  if (is_heap_exposed) {
    is_heap_exposed = false;
    ask_about_file(&(struct cheri_jni_file_request){.kind = CHERI_JNI_EXPOSURE_CHANGED}, NO_FILE);
  }
}

// Comes before pages stop being what their states say.
static void withdraw_from_java(uint64_t address, uint64_t size) {
  const uint8_t* states = state_of(address);
  uint8_t any = 0;
  for (uint64_t page = 0; page < size / CHERI_JNI_PAGE; ++page) {
    any |= states[page];
  }
  if ((any & CHERI_JNI_PAGE_SHOWN) != 0) {
    ask_about_file(&(struct cheri_jni_file_request){.kind = CHERI_JNI_RESTORE, .address = address, .size = size},
                   NO_FILE);
  }
  if ((any & CHERI_JNI_PAGE_OVERLAID) != 0) {
    note_exposure_changed();
  }
}

static bool is_private_and_writable(uint8_t traits) {
  return (traits & (OF_FILE | SHARED | PROT_WRITE)) == (OF_FILE | PROT_WRITE);
}

// Has Java see an overlay, and describes its pages. What the library writes to a private one is in no file.
static void show_to_java(struct cheri_jni_file_request request, int file, uint8_t traits) {
  request.writes_to_file = (traits & (SHARED | PROT_WRITE)) == (SHARED | PROT_WRITE);
  int state = CHERI_JNI_PAGE_OVERLAID;
  if (!is_private_and_writable(traits) && ask_about_file(&request, file) == 0) {
    state |= CHERI_JNI_PAGE_SHOWN | (request.writes_to_file ? CHERI_JNI_PAGE_SHOWN_WRITABLE : 0);
  } else {
    withdraw_from_java(request.address, request.size);
    note_exposure_changed();
  }
  describe_pages(request.address, request.size, state, traits);
}

// For an overlay that has moved, grown or been given other rights.
static void show_again(uint64_t source, uint64_t source_size, uint64_t address, uint64_t size) {
  show_to_java((struct cheri_jni_file_request){.kind = CHERI_JNI_SHOW_AGAIN,
                                               .address = address,
                                               .size = size,
                                               .source = source,
                                               .source_size = MIN(size, MAX(source_size, CHERI_JNI_PAGE))},
               NO_FILE, *traits_of(source));
}

// Makes a range as a free one is.
static long clear_pages(uint64_t address, uint64_t size) {
  const long error = map_shared_file(address, size, PROT_NONE, MAP_FIXED);
  if (error != 0) {
    return error;
  }
  withdraw_from_java(address, size);
  describe_pages(address, size, 0, 0);
  return punch_hole(address, size);
}

static long release_pages(uint64_t address, uint64_t size) {
  const long error = clear_pages(address, size);
  if (error == 0) {
    free_range(address, address + size);
  }
  return error;
}

// For pages of the shared file.
static long protect_pages(uint64_t address, uint64_t size, int traits) {
  const long error = RAW_SYSCALL(SYS_mprotect, address, size, traits & PROTECTION);
  if (error == 0) {
    describe_pages(address, size, state_for(traits), traits);
  }
  return error;
}

// With pread64 or pwrite64. Gives how many bytes came before the end of the file, or -errno.
static long transfer(long call, int file, uint64_t address, uint64_t size, uint64_t offset) {
  uint64_t done = 0;
  for (long result = 1; result != 0 && done < size; done += (uint64_t)result) {
    result = RAW_SYSCALL(call, file, address + done, size - done, offset + done);
    if (result < 0) {
      return result;
    }
  }
  return (long)done;
}

// For pages that are clear.
static long copy_file(uint64_t address, uint64_t size, int traits, int file, uint64_t offset) {
  long result = protect_pages(address, size, PROT_READ | PROT_WRITE);
  result = result < 0 ? result : transfer(SYS_pread64, file, address, size, offset);
  return result < 0 ? result : protect_pages(address, size, traits);
}

// A failure of the kernel's own checks leaves what was there, as it does on Linux.
static long fill_pages(uint64_t address, uint64_t size, bool is_clear, int protection, int flags, int file,
                       uint64_t offset) {
  const bool is_private = (flags & MAP_TYPE) == MAP_PRIVATE;
  const int traits =
      (protection & PROTECTION) | (is_private ? 0 : SHARED) | ((flags & MAP_ANONYMOUS) != 0 ? 0 : OF_FILE);
  // Even a private mapping follows its file. Only the loader asks that the file does not change.
  const bool is_segment = is_private && (flags & MAP_DENYWRITE) != 0;
  if ((traits & OF_FILE) == 0 || (is_segment && (protection & PROT_WRITE) != 0)) {
    const long error = is_clear ? 0 : clear_pages(address, size);
    if (error != 0 || traits == PROT_NONE) {
      return error;
    }
    return (traits & OF_FILE) != 0 ? copy_file(address, size, traits, file, offset)
                                   : protect_pages(address, size, traits);
  }
  const long result =
      RAW_SYSCALL(SYS_mmap, address, size, protection, (flags & ~MAP_FIXED_NOREPLACE) | MAP_FIXED, file, offset);
  // A container's one writable volume may be mounted noexec, and jars unpack their libraries there.
  if (result == -EPERM && is_segment) {
    const long error = is_clear ? 0 : clear_pages(address, size);
    return error != 0 ? error : copy_file(address, size, traits, file, offset);
  }
  if (result < 0) {
    return result;
  }
  // The library's own file is never mapped in the JVM. Java gets a copy if it wants one.
  if (is_segment) {
    withdraw_from_java(address, size);
    note_exposure_changed();
    describe_pages(address, size, CHERI_JNI_PAGE_OVERLAID | CHERI_JNI_PAGE_CONSTANT, traits);
  } else {
    show_to_java(
        (struct cheri_jni_file_request){
            .kind = CHERI_JNI_SHOW_FILE, .address = address, .size = size, .source = offset},
        file, (uint8_t)traits);
  }
  return is_clear ? 0 : punch_hole(address, size);
}

// No machine has room for the sizes that an overflow gives, so that is not the sandbox's doing.
static long refuse_size(uint64_t size) {
  return size >> 47 != 0 ? -ENOMEM : refuse(CHERI_JNI_NOTICE_ADDRESSES, ENOMEM);
}

static long map_in_heap(uint64_t address, uint64_t size, int protection, int flags, int file, uint64_t offset) {
  HOLD_UNTIL_RETURN(memory_lock);
  bool is_clear = is_heap_range(address, size) && free_bytes_at(address) >= size;
  if (!is_clear && (flags & MAP_FIXED_NOREPLACE) != 0) {
    return -EEXIST;
  }
  if (!is_clear && (flags & MAP_FIXED) == 0) {
    address = take_any_range(size);
    if (address == 0) {
      return refuse_size(size);
    }
    is_clear = true;
  }
  const long error = fill_pages(address, size, is_clear, protection, flags, file, offset);
  if (error == 0) {
    take_range(address, address + size);
  } else if (is_clear) {
    release_pages(address, size);
  }
  return error != 0 ? error : (long)address;
}

long emulate_mmap(uint64_t address, uint64_t size, int protection, int flags, int file, uint64_t offset) {
  const bool is_fixed = (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != 0;
  if (size == 0 || (is_fixed ? !is_heap_range(address, size) : (flags & MAP_32BIT) != 0)) {
    return RAW_SYSCALL(SYS_mmap, address, size, protection, flags, file, offset);
  }
  const bool is_anonymous = (flags & MAP_ANONYMOUS) != 0;
  if (offset % CHERI_JNI_PAGE != 0 ||
      (is_anonymous && (flags & MAP_TYPE) != MAP_PRIVATE && (flags & MAP_TYPE) != MAP_SHARED)) {
    return -EINVAL;
  }
  if (size > layout.heap_size) {
    return refuse_size(size);
  }
  if (is_anonymous && (flags & MAP_HUGETLB) != 0) {
    return refuse(CHERI_JNI_NOTICE_HUGE_PAGES, ENOMEM);
  }
  const long result = map_in_heap(address, whole_pages(size), protection, flags, file, offset);
  if (result < 0 || !is_anonymous) {
    return result;
  }
  // The supervisor logs its refusal, with the grant that allows it.
  if ((flags & MAP_LOCKED) != 0 && RAW_SYSCALL(SYS_mlock2, result, size, MLOCK_ONFAULT) != 0) {
    emulate_munmap((uint64_t)result, size);
    return -EAGAIN;
  }
  if ((flags & MAP_LOCKED) != 0 || (flags & (MAP_POPULATE | MAP_NONBLOCK)) == MAP_POPULATE) {
    RAW_SYSCALL(SYS_madvise, result, size, MADV_POPULATE_WRITE);
  }
  return result;
}

long emulate_munmap(uint64_t address, uint64_t size) {
  if (!is_heap_range(address, size)) {
    return RAW_SYSCALL(SYS_munmap, address, size);
  }
  HOLD_UNTIL_RETURN(memory_lock);
  return release_pages(address, whole_pages(size));
}

bool has_free_pages(uint64_t address, uint64_t size) {
  if (!is_heap_range(address, size)) {
    return false;
  }
  HOLD_UNTIL_RETURN(memory_lock);
  return taken_bytes_at(address) < size;
}

static void copy_private_pages(uint64_t address, uint64_t size);

// For overlays that have just become writable. Java may have a buffer over a private one, which only a copy keeps true.
static void show_writable_overlays(uint64_t address, uint64_t size) {
  for (const uint64_t end = address + size; address < end; address += size) {
    size = same_bytes(address, end - address);
    const bool is_shown = (page_state(address) & CHERI_JNI_PAGE_SHOWN) != 0;
    if (is_shown && (*traits_of(address) & SHARED) == 0 && size <= LARGEST_EAGER_COPY && shared->has_exports != 0) {
      copy_private_pages(address, size);
    }
    if (is_overlaid(address) && (page_state(address) & CHERI_JNI_PAGE_SHOWN_WRITABLE) == 0) {
      show_again(address, size, address, size);
    }
  }
}

// As on Linux, the change holds up to the first page that is not mapped.
long emulate_mprotect(uint64_t address, uint64_t size, int protection, int key) {
  const long call = key == -1 ? SYS_mprotect : SYS_pkey_mprotect;
  if (!is_heap_range(address, size)) {
    return RAW_SYSCALL(call, address, size, protection, key);
  }
  HOLD_UNTIL_RETURN(memory_lock);
  const uint64_t mapped = MIN(whole_pages(size), taken_bytes_at(address));
  const long error = RAW_SYSCALL(call, address, mapped, protection, key);
  uint8_t* states = state_of(address);
  uint8_t* traits = traits_of(address);
  for (uint64_t page = 0; error == 0 && page < mapped / CHERI_JNI_PAGE; ++page) {
    traits[page] = (uint8_t)((traits[page] & ~PROTECTION) | (protection & PROTECTION));
    if ((states[page] & CHERI_JNI_PAGE_OVERLAID) == 0) {
      states[page] = (states[page] & CHERI_JNI_PAGE_LOAN) | state_for(protection);
    } else if ((protection & PROT_WRITE) == 0) {
      states[page] &= ~CHERI_JNI_PAGE_SHOWN_WRITABLE;
    }
  }
  if (error == 0 && (protection & PROT_WRITE) != 0) {
    show_writable_overlays(address, mapped);
  }
  return error == 0 && mapped < size ? -ENOMEM : error;
}

static bool discards(int advice) {
  return advice == MADV_DONTNEED || advice == ADVICE_DONTNEED_LOCKED || advice == ADVICE_GUARD_INSTALL;
}

// For pages that are mapped alike, and advice that depends on whether they are private.
static long advise_pages(uint64_t address, uint64_t size, int advice) {
  const uint8_t traits = *traits_of(address);
  if (is_overlaid(address) || (traits & SHARED) != 0) {
    return RAW_SYSCALL(SYS_madvise, address, size, advice);
  }
  if ((traits & OF_FILE) != 0) {
    return discards(advice) ? refuse(CHERI_JNI_NOTICE_DISCARD, EINVAL) : advice == MADV_REMOVE ? -EACCES : -EINVAL;
  }
  if (advice == MADV_REMOVE) {
    return -EINVAL;
  }
  if (advice == MADV_WIPEONFORK) {
    return 0;  // It holds, as a sandbox cannot fork.
  }
  const long error = advice == ADVICE_GUARD_INSTALL ? RAW_SYSCALL(SYS_madvise, address, size, advice) : 0;
  return error != 0 ? error : punch_hole(address, size);
}

// As on Linux, the advice holds for all that is mapped, even if some of the range is not.
long emulate_madvise(uint64_t address, uint64_t size, int advice) {
  const bool needs_private =
      discards(advice) || advice == MADV_FREE || advice == MADV_REMOVE || advice == MADV_WIPEONFORK;
  if (discards(advice) && is_lent(address)) {
    return refuse(CHERI_JNI_NOTICE_DISCARD, EINVAL);
  }
  // On plain JNI the pool is private memory, which this makes zeros.
  if (discards(advice) && is_in_pool(address)) {
    const long error = RAW_SYSCALL(SYS_madvise, address, size, MADV_REMOVE);
    return error == -ENOSYS ? (memset((void*)address, 0, whole_pages(size)), 0) : error;
  }
  long error = 0;
  if (!needs_private || !is_heap_range(address, size)) {
    error = RAW_SYSCALL(SYS_madvise, address, size, advice);
  } else {
    HOLD_UNTIL_RETURN(memory_lock);
    const uint64_t end = address + whole_pages(size);
    for (uint64_t next = address + free_bytes_at(address); error == 0 && next < end; next += free_bytes_at(next)) {
      const uint64_t alike = alike_bytes(next, end - next);
      error = advise_pages(next, alike, advice);
      next += alike;
    }
  }
  return error == 0 && has_free_pages(address, size) ? -ENOMEM : error;
}

// The pages after the mapping are free.
static long grow_in_place(uint64_t address, uint64_t size, uint64_t new_size) {
  const uint64_t end = address + size;
  const uint64_t extra = new_size - size;
  long result = 0;
  if (is_overlaid(address)) {
    RAW_SYSCALL(SYS_munmap, end, extra);
    result = RAW_SYSCALL(SYS_mremap, address, size, new_size, 0);
    if (result >= 0) {
      show_again(address, size, address, new_size);
    }
  } else {
    result = protect_pages(end, extra, *traits_of(address));
  }
  if (result < 0) {
    clear_pages(end, extra);
    return result;
  }
  take_range(end, end + extra);
  return (long)address;
}

// Pages that were never touched take no memory, and must not start to.
static long copy_used_pages(uint64_t from, uint64_t size, uint64_t to) {
  const long begin = (long)file_offset(from);
  const long end = begin + (long)size;
  for (long hole = begin; hole < end;) {
    const long data = RAW_SYSCALL(SYS_lseek, memory_descriptor, hole, SEEK_DATA);
    if (data == -EINVAL) {  // gVisor does not tell.
      const long result = transfer(SYS_pread64, memory_descriptor, to, size, (uint64_t)begin);
      return MIN(result, 0);
    }
    if (data < 0 || data >= end) {
      return data < 0 && data != -ENXIO ? data : 0;
    }
    hole = RAW_SYSCALL(SYS_lseek, memory_descriptor, data, SEEK_HOLE);
    const long result = hole < 0 ? hole
                                 : transfer(SYS_pread64, memory_descriptor, to + (uint64_t)(data - begin),
                                            (uint64_t)(MIN(hole, end) - data), (uint64_t)data);
    if (result < 0) {
      return result;
    }
  }
  return 0;
}

// The target is taken, and clear.
static long move_pages(uint64_t address, uint64_t size, uint64_t target, uint64_t new_size, bool keeps_source) {
  const uint8_t traits = *traits_of(address);
  long result = 0;
  if (is_overlaid(address)) {
    result = RAW_SYSCALL(SYS_mremap, address, size, new_size,
                         MREMAP_MAYMOVE | MREMAP_FIXED | (keeps_source ? MREMAP_DONTUNMAP : 0), target);
    if (result >= 0) {
      show_again(address, size, target, new_size);
    }
  } else {
    result = protect_pages(target, new_size, PROT_READ | PROT_WRITE);
    result = result < 0 ? result : copy_used_pages(address, MIN(size, new_size), target);
    result = result < 0 ? result : protect_pages(target, new_size, traits);
  }
  if (result < 0) {
    release_pages(target, new_size);
    return result;
  }
  if (!keeps_source && size != 0) {
    release_pages(address, size);
  } else if (!is_overlaid(address)) {
    punch_hole(address, size);
  }
  return (long)target;
}

// The arguments are well formed, and the sizes are whole pages.
static long remap_in_heap(uint64_t address, uint64_t size, uint64_t new_size, int flags, uint64_t target) {
  HOLD_UNTIL_RETURN(memory_lock);
  const bool is_fixed = (flags & MREMAP_FIXED) != 0;
  const bool keeps_source = (flags & MREMAP_DONTUNMAP) != 0;
  if (taken_bytes_at(address) == 0) {
    return -EFAULT;
  }
  if (!is_fixed && !keeps_source && new_size <= size) {
    const long error = new_size == size ? 0 : release_pages(address + new_size, size - new_size);
    return error != 0 ? error : (long)address;
  }
  const uint8_t traits = *traits_of(address);
  if (size == 0 && (traits & SHARED) == 0) {
    return -EINVAL;
  }
  if (alike_bytes(address, size) < MIN(size, new_size)) {
    return -EFAULT;
  }
  // A page of the shared file has one address, and a copy no longer knows its file.
  const bool needs_alias = (traits & SHARED) != 0 && (size == 0 || keeps_source);
  const bool needs_file = (traits & OF_FILE) != 0 && (new_size > size || keeps_source);
  if ((!is_overlaid(address) && (needs_alias || needs_file)) || (is_fixed && !is_in_heap(target, new_size))) {
    return refuse(CHERI_JNI_NOTICE_REMAP, ENOMEM);
  }
  if (!is_fixed && !keeps_source && free_bytes_at(address + size) >= new_size - size) {
    return grow_in_place(address, size, new_size);
  }
  if ((flags & MREMAP_MAYMOVE) == 0) {
    return -ENOMEM;
  }
  if (is_fixed) {
    const long error = clear_pages(target, new_size);
    if (error != 0) {
      return error;
    }
    take_range(target, target + new_size);
  } else {
    target = take_any_range(new_size);
  }
  return target == 0 ? refuse_size(new_size) : move_pages(address, size, target, new_size, keeps_source);
}

long emulate_mremap(uint64_t address, uint64_t size, uint64_t new_size, int flags, uint64_t target) {
  const bool is_fixed = (flags & MREMAP_FIXED) != 0;
  if (!is_in_heap(address, size)) {
    return is_in_heap(address, 1) || is_lent(address) || is_in_pool(address) || (is_fixed && is_in_heap(target, 1))
               ? refuse(CHERI_JNI_NOTICE_REMAP, EINVAL)
               : RAW_SYSCALL(SYS_mremap, address, size, new_size, flags, target);
  }
  size = whole_pages(size);
  new_size = whole_pages(new_size);
  if (address % CHERI_JNI_PAGE != 0 || new_size == 0 ||
      (flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ||
      (flags != 0 && (flags & MREMAP_MAYMOVE) == 0) || ((flags & MREMAP_DONTUNMAP) != 0 && size != new_size) ||
      (is_fixed && (target % CHERI_JNI_PAGE != 0 || (target < address + size && address < target + new_size)))) {
    return -EINVAL;
  }
  return remap_in_heap(address, size, new_size, flags, target);
}

bool is_being_copied(uint64_t address) {
  return is_in_heap(address, 1) && is_private_and_writable(*traits_of(address));
}

// Other threads' writes would be lost, so they fault until the copy is in place.
static void copy_private_pages(uint64_t address, uint64_t size) {
  const uint8_t traits = *traits_of(address);
  if (RAW_SYSCALL(SYS_mprotect, address, size, (traits & PROT_EXEC) | PROT_READ) == 0 &&
      transfer(SYS_pwrite64, memory_descriptor, address, size, file_offset(address)) == (long)size &&
      map_shared_file(address, size, traits & PROTECTION, MAP_FIXED) == 0) {
    withdraw_from_java(address, size);
    describe_pages(address, size, state_for(traits), traits);
  } else {
    RAW_SYSCALL(SYS_mprotect, address, size, traits & PROTECTION);
    punch_hole(address, size);
  }
}

void copy_private_mappings(uint64_t address, uint64_t size) {
  const uint64_t previous = block_signals();
  {
    HOLD_UNTIL_RETURN(memory_lock);
    const uint64_t end = whole_pages(address + size);
    for (uint64_t next = address & -(uint64_t)CHERI_JNI_PAGE; next < end && taken_bytes_at(next) != 0;) {
      const uint64_t alike = alike_bytes(next, end - next);
      if (is_overlaid(next) && is_private_and_writable(*traits_of(next))) {
        copy_private_pages(next, alike);
      }
      next += alike;
    }
  }
  set_signal_mask(previous);
}

// Takes no lock: only a library that unmaps memory while it is in use could race with this.
bool expose_constants(uint64_t address, uint64_t size) {
  for (uint64_t page = address & -(uint64_t)CHERI_JNI_PAGE; page < address + size; page += CHERI_JNI_PAGE) {
    if ((page_state(page) & (CHERI_JNI_PAGE_READABLE | CHERI_JNI_PAGE_SHOWN)) != 0) {
      continue;
    }
    if ((page_state(page) & CHERI_JNI_PAGE_CONSTANT) == 0 ||
        RAW_SYSCALL(SYS_pwrite64, memory_descriptor, page, CHERI_JNI_PAGE, file_offset(page)) != CHERI_JNI_PAGE) {
      return false;
    }
    *state_of(page) |= CHERI_JNI_PAGE_READABLE;
  }
  return true;
}

// Large machine code that comes after a segment of constants has none of its own.
static bool is_only_code(uint64_t address, uint64_t size) {
  const uint64_t before = address - CHERI_JNI_PAGE;
  return (*traits_of(address) & PROT_EXEC) != 0 && size > LARGEST_EAGER_COPY && address != layout.heap &&
         (page_state(before) & CHERI_JNI_PAGE_CONSTANT) != 0 && (*traits_of(before) & PROT_EXEC) == 0;
}

static uint64_t expose_heap_while_blocked(void) {
  HOLD_UNTIL_RETURN(memory_lock);
  is_heap_exposed = true;
  const uint64_t end = layout.heap + shared->heap_used;
  for (uint64_t address = layout.heap, size = 0; address < end; address += size) {
    size = same_bytes(address, end - address);
    const uint8_t state = page_state(address);
    if (state == CHERI_JNI_PAGE_OVERLAID) {
      return address;
    }
    if (state == (CHERI_JNI_PAGE_OVERLAID | CHERI_JNI_PAGE_CONSTANT) && !is_only_code(address, size)) {
      expose_constants(address, size);
    }
  }
  return layout.heap + layout.heap_size;
}

uint64_t expose_heap(void) {
  const uint64_t previous = block_signals();
  const uint64_t end = expose_heap_while_blocked();
  set_signal_mask(previous);
  return end;
}

static long map_loans(uint64_t address, uint64_t size, int protection, int placement) {
  return map_part(address, size, protection, placement, memory_descriptor,
                  file_offset(layout.heap + layout.heap_size) + cheri_jni_loan_offset(layout.origin, address));
}

long map_shadow_copy(uint64_t address, uint64_t size, int protection) {
  return map_loans(address, size, protection, MAP_FIXED);
}

static long map_pool(void) {
  const long file = receive_pool_file();
  const uint64_t low = MIN(layout.pool_size, CHERI_JNI_LOW_POOL_SIZE);
  long error = MIN(file, 0);
  if (error == 0 && !has_pool_from_host) {
    error = map_part(layout.origin + CHERI_JNI_LOW_POOL, low, PROT_READ | PROT_WRITE, MAP_FIXED_NOREPLACE, file, 0);
  }
  if (error == 0 && layout.pool_size > low) {
    error = map_part(layout.origin - CHERI_JNI_HIGH_POOL_BELOW, layout.pool_size - low, PROT_READ | PROT_WRITE,
                     MAP_FIXED_NOREPLACE, file, low);
  }
  RAW_SYSCALL(SYS_close, file);
  return error;
}

uint64_t map_loan(uint64_t size, int protection, bool guarded) {
  void* loan = mmap(NULL, size + (guarded ? CHERI_JNI_LOAN_GUARD : 0), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (loan == MAP_FAILED) {
    return 0;
  }
  memset(state_of((uint64_t)loan), CHERI_JNI_PAGE_LOAN, size / CHERI_JNI_PAGE);
  if (protection == PROT_NONE && !has_shadow_of_heap &&
      (RAW_SYSCALL(SYS_munmap, loan, size) != 0 ||
       map_shared_file((uint64_t)loan + CHERI_JNI_SHADOW_SHIFT, size, PROT_NONE, MAP_FIXED) != 0)) {
    return 0;
  }
  return protection == PROT_NONE || mprotect(loan, size, protection) == 0 ? (uint64_t)loan : 0;
}

bool prepare_memory(void) {
  shared = mmap(NULL, cheri_jni_heap_offset(&layout), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
                memory_descriptor, 0);
  page_traits = mmap(NULL, layout.heap_size / CHERI_JNI_PAGE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (shared == MAP_FAILED || page_traits == MAP_FAILED) {
    return false;
  }
  page_states = (uint8_t*)(shared + 1);
  free_range(layout.heap, layout.heap + layout.heap_size);
  long error = map_shared_file(layout.heap, layout.heap_size, PROT_NONE, MAP_FIXED_NOREPLACE);
  if (error == 0 && has_shadow_of_heap) {
    error = map_shared_file(layout.heap + CHERI_JNI_SHADOW_SHIFT, layout.heap_size, PROT_NONE, MAP_FIXED_NOREPLACE);
  }
  const uint64_t loans = layout.origin + CHERI_JNI_SHADOW_SHIFT;
  if (error == 0) {
    error = map_loans(loans + CHERI_JNI_LOW_LOANS, CHERI_JNI_LOW_LOANS_SIZE, PROT_NONE, MAP_FIXED_NOREPLACE);
  }
  if (error == 0) {
    error = map_loans(loans + CHERI_JNI_HIGH_LOANS, CHERI_JNI_HIGH_LOANS_SIZE, PROT_NONE, MAP_FIXED_NOREPLACE);
  }
  if (error == 0 && layout.pool_size != 0) {
    error = map_pool();
  }
  errno = (int)-error;
  return error == 0;
}

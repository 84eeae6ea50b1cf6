// A free page of the heap is a hole in the shared file, mapped with no access. So mapping fresh memory is one mprotect.
#include "sandbox-classes/process-host/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "sandbox-classes/process-host/free_ranges.h"
#include "sandbox-classes/process-host/host.h"
#include "sandbox-classes/process-host/lock.h"

// A private writable mapping of a file becomes a copy, unless it is larger than this and no segment of a library.
enum { LARGEST_COPIED_FILE = 16 << 20 };

enum { MOST_ARENAS = 32 };

static uint8_t* page_states;

static uint32_t memory_lock;

static uint64_t whole_pages(uint64_t size) { return (size + CHERI_JNI_PAGE - 1) & -(uint64_t)CHERI_JNI_PAGE; }
static uint64_t file_offset(uint64_t address) { return cheri_jni_heap_offset(&layout) + (address - layout.heap); }
static uint8_t* state_of(uint64_t address) { return &page_states[(address - layout.heap) / CHERI_JNI_PAGE]; }

static uint8_t page_state(uint64_t address) { return *state_of(address); }

bool is_in_heap(uint64_t address, uint64_t size) {
  return address - layout.heap < layout.heap_size && size <= layout.heap_size - (address - layout.heap);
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

static long map_shared_file(uint64_t address, uint64_t size, int placement) {
  const long result = GATE(SYS_mmap, address, size, PROT_NONE, MAP_SHARED | MAP_NORESERVE | placement,
                           CHERI_JNI_MEMORY_DESCRIPTOR, file_offset(cheri_jni_unmirrored(address)));
  return result < 0 ? result : 0;
}

static long punch_hole(uint64_t address, uint64_t size) {
  return GATE(SYS_fallocate, CHERI_JNI_MEMORY_DESCRIPTOR, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              file_offset(address), size);
}

// Makes a range as a free one is.
static long clear_pages(uint64_t address, uint64_t size) {
  const long error = map_shared_file(address, size, MAP_FIXED);
  if (error != 0) {
    return error;
  }
  memset(state_of(address), 0, size / CHERI_JNI_PAGE);
  return punch_hole(address, size);
}

// For pages of the shared file.
static long protect_pages(uint64_t address, uint64_t size, int protection) {
  const long error = GATE(SYS_mprotect, address, size, protection);
  if (error == 0) {
    memset(state_of(address), state_for(protection), size / CHERI_JNI_PAGE);
  }
  return error;
}

static long copy_file(uint64_t address, uint64_t size, int protection, int file, uint64_t offset) {
  long result = protect_pages(address, size, PROT_READ | PROT_WRITE);
  for (uint64_t done = 0; result >= 0 && done < size; done += (uint64_t)result) {
    result = GATE(SYS_pread64, file, address + done, size - done, offset + done);
    if (result == 0) {
      break;
    }
  }
  return result < 0 ? result : protect_pages(address, size, protection);
}

// For pages that are clear.
static long fill_pages(uint64_t address, uint64_t size, int protection, int flags, int file, uint64_t offset) {
  if ((flags & MAP_ANONYMOUS) != 0) {
    return protection == PROT_NONE ? 0 : protect_pages(address, size, protection);
  }
  const bool is_private = (flags & MAP_TYPE) == MAP_PRIVATE;
  const bool is_writable = (protection & PROT_WRITE) != 0;
  if (is_private && is_writable && (size <= LARGEST_COPIED_FILE || (flags & MAP_FIXED) != 0)) {
    return copy_file(address, size, protection, file, offset);
  }
  const long result =
      GATE(SYS_mmap, address, size, protection, (flags & ~MAP_FIXED_NOREPLACE) | MAP_FIXED, file, offset);
  if (result < 0) {
    return result;
  }
  // Even a private mapping follows its file. Only the loader asks that the file does not change.
  const bool is_constant = is_private && !is_writable && (flags & MAP_DENYWRITE) != 0;
  memset(state_of(address), CHERI_JNI_PAGE_OVERLAID | (is_constant ? CHERI_JNI_PAGE_CONSTANT : 0),
         size / CHERI_JNI_PAGE);
  return 0;
}

static long release_pages(uint64_t address, uint64_t size) {
  const long error = clear_pages(address, size);
  if (error == 0) {
    free_range(address, address + size);
  }
  return error;
}

long emulate_mmap(uint64_t address, uint64_t size, int protection, int flags, int file, uint64_t offset) {
  const bool is_fixed = (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != 0;
  if (size == 0 || (is_fixed ? !is_heap_range(address, size) : (flags & MAP_32BIT) != 0)) {
    return GATE(SYS_mmap, address, size, protection, flags, file, offset);
  }
  if (size > layout.heap_size) {
    return -ENOMEM;
  }
  size = whole_pages(size);
  HOLD_UNTIL_RETURN(memory_lock);
  long error = 0;
  if (is_heap_range(address, size) && free_bytes_at(address) >= size) {
    take_range(address, address + size);
  } else if (!is_fixed) {
    address = take_any_range(size);
    if (address == 0) {
      return -ENOMEM;
    }
  } else if ((flags & MAP_FIXED_NOREPLACE) != 0) {
    return -EEXIST;
  } else {
    take_range(address, address + size);
    error = clear_pages(address, size);
  }
  error = error != 0 ? error : fill_pages(address, size, protection, flags, file, offset);
  if (error != 0 && !is_fixed) {
    release_pages(address, size);
  }
  return error != 0 ? error : (long)address;
}

long emulate_munmap(uint64_t address, uint64_t size) {
  if (!is_heap_range(address, size)) {
    return GATE(SYS_munmap, address, size);
  }
  HOLD_UNTIL_RETURN(memory_lock);
  return release_pages(address, whole_pages(size));
}

long emulate_mprotect(uint64_t address, uint64_t size, int protection) {
  if (!is_heap_range(address, size)) {
    return GATE(SYS_mprotect, address, size, protection);
  }
  HOLD_UNTIL_RETURN(memory_lock);
  const long error = GATE(SYS_mprotect, address, size, protection);
  uint8_t* states = state_of(address);
  for (uint64_t page = 0; error == 0 && page < whole_pages(size) / CHERI_JNI_PAGE; ++page) {
    if ((states[page] & CHERI_JNI_PAGE_OVERLAID) == 0) {
      states[page] = (states[page] & CHERI_JNI_PAGE_LOAN) | state_for(protection);
    } else if ((protection & PROT_WRITE) != 0) {
      states[page] = CHERI_JNI_PAGE_OVERLAID;
    }
  }
  return error;
}

// Allocators count on getting zeros back, which shared pages do not give by themselves.
static long discard_pages(uint64_t address, uint64_t size, int advice) {
  HOLD_UNTIL_RETURN(memory_lock);
  long error = 0;
  for (uint64_t end = address; error == 0 && size != 0; size -= end - address, address = end) {
    const uint8_t overlaid = page_state(address) & CHERI_JNI_PAGE_OVERLAID;
    while (end - address < size && (page_state(end) & CHERI_JNI_PAGE_OVERLAID) == overlaid) {
      end += CHERI_JNI_PAGE;
    }
    error = overlaid != 0 ? GATE(SYS_madvise, address, end - address, advice) : punch_hole(address, end - address);
  }
  return error;
}

long emulate_madvise(uint64_t address, uint64_t size, int advice) {
  if (is_heap_range(address, size) && (advice == MADV_DONTNEED || advice == MADV_FREE)) {
    return discard_pages(address, whole_pages(size), advice);
  }
  // The kernel refuses this for shared pages. It holds all the same, as a sandbox cannot fork.
  return advice == MADV_WIPEONFORK ? 0 : GATE(SYS_madvise, address, size, advice);
}

long emulate_mremap(uint64_t address, uint64_t size, uint64_t new_size, int flags) {
  if (!is_heap_range(address, size) || new_size == 0 || new_size > layout.heap_size || (flags & ~MREMAP_MAYMOVE) != 0) {
    return -EINVAL;
  }
  size = whole_pages(size);
  new_size = whole_pages(new_size);
  HOLD_UNTIL_RETURN(memory_lock);
  if (new_size <= size) {
    const long error = new_size == size ? 0 : release_pages(address + new_size, size - new_size);
    return error != 0 ? error : (long)address;
  }
  // Only ordinary memory grows. For a file, callers fall back on mapping it again.
  const int ordinary = PROT_READ | PROT_WRITE;
  for (uint64_t done = 0; done < size; done += CHERI_JNI_PAGE) {
    if (page_state(address + done) != state_for(ordinary)) {
      return -ENOMEM;
    }
  }
  if (free_bytes_at(address + size) >= new_size - size && protect_pages(address, new_size, ordinary) == 0) {
    take_range(address + size, address + new_size);
    return (long)address;
  }
  const uint64_t moved = (flags & MREMAP_MAYMOVE) != 0 ? take_any_range(new_size) : 0;
  if (moved == 0 || protect_pages(moved, new_size, ordinary) != 0) {
    return -ENOMEM;
  }
  memcpy((void*)moved, (const void*)address, size);
  release_pages(address, size);
  return (long)moved;
}

// Takes no lock: only a library that unmaps memory while it is in use could race with this.
bool expose_constants(uint64_t address, uint64_t size) {
  for (uint64_t page = address & -(uint64_t)CHERI_JNI_PAGE; page < address + size; page += CHERI_JNI_PAGE) {
    if ((page_state(page) & CHERI_JNI_PAGE_READABLE) != 0) {
      continue;
    }
    if ((page_state(page) & CHERI_JNI_PAGE_CONSTANT) == 0 ||
        GATE(SYS_pwrite64, CHERI_JNI_MEMORY_DESCRIPTOR, page, CHERI_JNI_PAGE, file_offset(page)) != CHERI_JNI_PAGE) {
      return false;
    }
    *state_of(page) |= CHERI_JNI_PAGE_READABLE;
  }
  return true;
}

uint64_t map_loan(uint64_t size, int protection, bool guarded) {
  void* loan = mmap(NULL, size + (guarded ? CHERI_JNI_LOAN_GUARD : 0), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (loan == MAP_FAILED) {
    return 0;
  }
  memset(state_of((uint64_t)loan), CHERI_JNI_PAGE_LOAN, size / CHERI_JNI_PAGE);
  return protection == PROT_NONE || mprotect(loan, size, protection) == 0 ? (uint64_t)loan : 0;
}

bool prepare_memory(void) {
  shared = mmap(NULL, cheri_jni_heap_offset(&layout), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
                CHERI_JNI_MEMORY_DESCRIPTOR, 0);
  if (shared == MAP_FAILED) {
    return false;
  }
  page_states = (uint8_t*)(shared + 1);
  free_range(layout.heap, layout.heap + layout.heap_size);
  long error = map_shared_file(layout.heap, layout.heap_size, MAP_FIXED_NOREPLACE);
  if (error == 0) {
    error = map_shared_file(layout.heap + CHERI_JNI_MIRROR_SHIFT, layout.heap_size, MAP_FIXED_NOREPLACE);
  }
  errno = (int)-error;
  return error == 0;
}

// With brk refused, malloc's first arena grows by mmap like the others. Threads share it once there are many.
void move_malloc_to_heap(void) {
  // Shared pages cost more than private ones to give back and take again.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  // Each arena reserves 64 MiB of the heap, and by default there are eight to a core.
  mallopt(M_ARENA_MAX, MOST_ARENAS);
  // Each size that malloc keeps a cache for, after the large ones.
  for (size_t size = 64 << 10; size != 0; size = size > 1024 ? size / 2 : size - 16) {
    void* volatile block = NULL;
    do {
      block = malloc(size);
    } while (block != NULL && !is_in_heap((uint64_t)block, size));
    free(block);
  }
}

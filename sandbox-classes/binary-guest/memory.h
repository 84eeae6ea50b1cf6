// Keeps all that the library maps inside the heap, and all its data in the file that the JVM sees at the same
// addresses. Any of it, be it malloc's, a stack or a global, is then the same memory on both sides. The JVM is sent the
// files that the library maps, and maps them too.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Maps the shared file and the pool. Sets errno if it fails.
bool prepare_memory(void);

// Once system calls are trapped: uses up what malloc had before.
void move_malloc_to_heap(void);

// In place of the system calls. They give the result or -errno.
long emulate_mmap(uint64_t address, uint64_t size, int protection, int flags, int file, uint64_t offset);
long emulate_munmap(uint64_t address, uint64_t size);
long emulate_mprotect(uint64_t address, uint64_t size, int protection, int key);  // -1 for no key.
long emulate_madvise(uint64_t address, uint64_t size, int advice);
long emulate_mremap(uint64_t address, uint64_t size, uint64_t new_size, int flags, uint64_t target);

// From a trap. Whether the range has pages that the library has not mapped, though the kernel takes them to be.
bool has_free_pages(uint64_t address, uint64_t size);

bool is_in_heap(uint64_t address, uint64_t size);

// Whether the address is one of this instance's that have to be activated.
bool is_lent(uint64_t address);

// Moves what a range in the heap has of private, writable mappings of files into the shared file, for good.
void copy_private_mappings(uint64_t address, uint64_t size);

// For a write that has faulted: whether that was the above's doing, so that it should be tried again.
bool is_being_copied(uint64_t address);

// Copies the constant pages of a range in the heap to the file. Says whether the JVM can then read all of the range.
bool expose_constants(uint64_t address, uint64_t size);

// As CHERI_JNI_EXPOSE_HEAP.
uint64_t expose_heap(void);

// Maps pages among the loans of direct buffers from the shared file again. Gives 0 or -errno.
long map_shadow_copy(uint64_t address, uint64_t size, int protection);

// As CHERI_JNI_MAP_LOAN.
uint64_t map_loan(uint64_t size, int protection, bool guarded);

#include "sandbox-classes/binary-guest/requests.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "sandbox-classes/binary-guest/crash.h"
#include "sandbox-classes/binary-guest/finish.h"
#include "sandbox-classes/binary-guest/library.h"
#include "sandbox-classes/binary-guest/memory.h"
#include "sandbox-classes/binary-guest/pins.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/binary-guest/shadow_copies.h"
#include "sandbox-classes/binary-guest/stderr_text.h"

static void call_function(uint64_t* words) {
  const struct cheri_jni_channel* channel = own_channel;
  forget_stderr_text();
  invoke(words[0], &words[1], channel->floats, channel->buffer, channel->stack_words, words);
}

static uint64_t read_memory(void* to, uint64_t address, uint64_t size) {
  // Names and other literals are read again and again.
  if (size <= CHERI_JNI_PAGE && is_in_heap(address, size)) {
    expose_constants(address, size);
  }
  return try_copy(to, (const void*)address, size);
}

struct search {
  uint64_t address, size;
};

static int is_in_constant_segment(struct dl_phdr_info* object, size_t size, void* raw_search) {
  (void)size;
  const struct search* search = raw_search;
  for (const Elf64_Phdr* segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; ++segment) {
    const uint64_t offset = search->address - object->dlpi_addr - segment->p_vaddr;
    if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) == 0 && offset < segment->p_memsz &&
        search->size <= segment->p_memsz - offset) {
      return 1;
    }
  }
  return 0;
}

// The C library was mapped before the heap, so its constants, such as strerror's texts, are copied: each range once.
static uint64_t copy_of_constant(uint64_t address, uint64_t size) {
  static struct copy {
    struct copy* next;
    struct search range;
    char bytes[];
  }* copies;
  struct copy* copy = __atomic_load_n(&copies, __ATOMIC_ACQUIRE);
  while (copy != NULL && (copy->range.address != address || copy->range.size < size)) {
    copy = copy->next;
  }
  struct search range = {address, size};
  if (copy == NULL && dl_iterate_phdr(is_in_constant_segment, &range) != 0) {
    copy = malloc(sizeof *copy + size);
    if (copy != NULL) {
      *copy = (struct copy){__atomic_load_n(&copies, __ATOMIC_RELAXED), range};
      memcpy(copy->bytes, (const void*)address, size);
      while (!__atomic_compare_exchange_n(&copies, &copy->next, copy, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
      }
    }
  }
  return copy != NULL ? (uint64_t)copy->bytes : 0;
}

static uint64_t expose(uint64_t address, uint64_t size) {
  if (!is_in_heap(address, size)) {
    return copy_of_constant(address, size);
  }
  copy_private_mappings(address, size);
  return expose_constants(address, size) ? address : 0;
}

uint8_t serve_request(uint8_t message, uint64_t* words) {
  struct cheri_jni_channel* channel = own_channel;
  switch (message) {
    case CHERI_JNI_CALL:
      call_function(words);
      break;
    case CHERI_JNI_LOAD:
      words[0] = load_library((char*)channel->buffer);
      break;
    case CHERI_JNI_FINISH:
      finish_library();
      break;
    case CHERI_JNI_FIND:
      words[0] = find_symbol_address((const char*)channel->buffer);
      break;
    case CHERI_JNI_PIN:
      words[0] = pin(strtoull((const char*)channel->buffer, NULL, 10));
      break;
    case CHERI_JNI_READ:
      words[0] = read_memory(channel->buffer, words[0], words[1]);
      break;
    case CHERI_JNI_WRITE:
      words[0] = try_copy((void*)words[0], channel->buffer, words[1]);
      break;
    case CHERI_JNI_EXPOSE:
      words[0] = expose(words[0], words[1]);
      break;
    case CHERI_JNI_EXPOSE_HEAP:
      words[0] = expose_heap();
      break;
    case CHERI_JNI_MAP_LOAN:
      words[0] = map_loan(words[0], (int)words[1], words[2] != 0);
      break;
    case CHERI_JNI_DEACTIVATE:
      words[0] = deactivate_shadow(words[0], words[1], words[2] != 0);
      break;
    default:
      abort();
  }
  return CHERI_JNI_RESULT;
}

uint64_t answer_as_detached(uint64_t operation) {
  switch (operation) {
    case MACHINE_OPERATION(GetEnv):
      return (uint64_t)JNI_EDETACHED;
    case MACHINE_OPERATION(DetachCurrentThread):
      return JNI_OK;
    case MACHINE_OPERATION(AttachCurrentThread):
    case MACHINE_OPERATION(AttachCurrentThreadAsDaemon):
      give_notice(CHERI_JNI_NOTICE_THREAD_NOT_SERVED);
      return (uint64_t)JNI_ERR;
    default:
      die_unserved();
  }
}

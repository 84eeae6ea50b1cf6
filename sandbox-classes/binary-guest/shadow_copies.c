#include "sandbox-classes/binary-guest/shadow_copies.h"

#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "sandbox-classes/binary-guest/crash.h"
#include "sandbox-classes/binary-guest/memory.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/binary-guest/x86_64/context.h"

enum { MOST_PINS = 256, MOST_KNOWN_BUFFERS = 256, LARGEST_STRUCTURE = 64 << 10 };

// Held from asking for a page to making it accessible, so that no deactivation comes in between.
static uint32_t shadow_lock;

// What system calls in progress use. A free one is empty.
static struct pin {
  uint64_t begin, end;
} pins[MOST_PINS];

// The latest buffers that are mapped in place. A system call need not map those again, nor ask about a writable one.
static struct known_buffer {
  uint64_t begin, end;
  int protection;
} buffers_in_place[MOST_KNOWN_BUFFERS];
static unsigned buffers_mapped;

static int protection_in_place(uint64_t address) {
  for (const struct known_buffer* known = buffers_in_place; known < buffers_in_place + MOST_KNOWN_BUFFERS; ++known) {
    if (address >= known->begin && address < known->end) {
      return known->protection;
    }
  }
  return PROT_NONE;
}

static void forget_buffers(uint64_t address, uint64_t size) {
  for (struct known_buffer* known = buffers_in_place; known < buffers_in_place + MOST_KNOWN_BUFFERS; ++known) {
    if (known->begin < address + size && address < known->end) {
      *known = (struct known_buffer){0, 0, PROT_NONE};
    }
  }
}

static long map_shadow_instead(uint64_t address, uint64_t size, int protection) {
  forget_buffers(address, size);
  return map_shadow_copy(address, size, protection);
}

static bool map_buffer(uint64_t address, uint64_t size, int protection) {
  const long file =
      ask_about_file(&(struct cheri_jni_file_request){.kind = CHERI_JNI_OPEN_LOAN, .address = address}, NO_FILE);
  if (file < 0) {
    return false;
  }
  const long result = RAW_SYSCALL(SYS_mmap, address, size, protection, MAP_SHARED | MAP_FIXED, file, 0);
  RAW_SYSCALL(SYS_close, file);
  forget_buffers(address, size);
  if (result >= 0) {
    buffers_in_place[buffers_mapped++ % MOST_KNOWN_BUFFERS] =
        (struct known_buffer){address, address + size, protection};
  }
  return result >= 0;
}

// With the lock held.
static bool activate_range(uint64_t address, uint64_t size, uint64_t flags) {
  uint64_t active[CHERI_JNI_WORDS] = {address, size, flags};
  if (!ask_to_activate(active)) {
    die_unserved();
  }
  const int protection = PROT_READ | (active[2] != 0 ? PROT_WRITE : 0);
  if (active[1] == 0) {
    return false;
  }
  switch (active[3]) {
    case CHERI_JNI_MAP_BUFFER:
      return protection_in_place(active[0]) == protection || map_buffer(active[0], active[1], protection) ||
             activate_range(address, size, flags | CHERI_JNI_WITHOUT_FILE);
    case CHERI_JNI_MAP_SHADOW:
      return map_shadow_instead(active[0], active[1], protection) == 0;
    default:
      return RAW_SYSCALL(SYS_mprotect, active[0], active[1], protection) == 0;
  }
}

bool activate_shadow(uint64_t address, bool is_write) {
  if (!is_lent(address)) {
    return false;
  }
  block_signals();
  HOLD_UNTIL_RETURN(shadow_lock);
  forget_buffers(address, 1);  // The fault shows that it is not mapped as it was.
  return activate_range(address, 1, is_write ? CHERI_JNI_FOR_WRITING : 0);
}

static bool protect_unless_pinned(uint64_t address, uint64_t size, bool even_if_pinned) {
  HOLD_UNTIL_RETURN(shadow_lock);
  for (const struct pin* pin = pins; pin < pins + MOST_PINS && !even_if_pinned; ++pin) {
    if (pin->begin < address + size && address < pin->end) {
      return false;
    }
  }
  // An ended loan may have been a buffer's own file.
  const bool has_ended = even_if_pinned && cheri_jni_is_buffer_loan(layout.origin, address);
  return (has_ended ? map_shadow_instead(address, size, PROT_NONE)
                    : RAW_SYSCALL(SYS_mprotect, address, size, PROT_NONE)) == 0;
}

bool deactivate_shadow(uint64_t address, uint64_t size, bool even_if_in_use) {
  const uint64_t previous = block_signals();
  const bool is_inactive = protect_unless_pinned(address, size, even_if_in_use);
  set_signal_mask(previous);
  return is_inactive;
}

// One pin covers all of a call's ranges.
static void activate_and_pin(uint64_t address, uint64_t size, struct pin** own) {
  if (!is_lent(address)) {
    return;
  }
  HOLD_UNTIL_RETURN(shadow_lock);
  if ((protection_in_place(address) & PROT_WRITE) != 0) {
    return;
  }
  for (struct pin* pin = pins; pin < pins + MOST_PINS && *own == NULL; ++pin) {
    if (pin->end == 0) {
      *pin = (struct pin){address, address + 1};
      *own = pin;
    }
  }
  if (*own != NULL) {
    **own = (struct pin){MIN((*own)->begin, address), MAX((*own)->end, address + size)};
  }
  activate_range(address, size, 0);
}

static void activate_vectors(const struct iovec* vectors, uint64_t count, struct pin** own) {
  for (uint64_t i = 0; vectors != NULL && i < MIN(count, IOV_MAX); ++i) {
    activate_and_pin((uint64_t)vectors[i].iov_base, vectors[i].iov_len, own);
  }
}

long call_with_shadows(int number, const ucontext_t* context) {
  long words[7] = {0};
  for (int i = 0; i < 6; ++i) {
    words[i] = (long)syscall_argument(context, i);
  }
  struct pin* own = NULL;
  // A buffer's size comes straight after it. Activating too much does no harm.
  for (int i = 0; i < 6; ++i) {
    activate_and_pin((uint64_t)words[i], MAX((uint32_t)words[i + 1], LARGEST_STRUCTURE), &own);
  }
  if ((number == SYS_sendmsg || number == SYS_recvmsg) && words[1] != 0) {
    const struct msghdr* message = (const struct msghdr*)words[1];
    activate_vectors(message->msg_iov, message->msg_iovlen, &own);
  } else if ((number == SYS_sendmmsg || number == SYS_recvmmsg) && words[1] != 0) {
    const struct mmsghdr* messages = (const struct mmsghdr*)words[1];
    for (uint32_t i = 0; i < MIN((uint32_t)words[2], IOV_MAX); ++i) {
      activate_vectors(messages[i].msg_hdr.msg_iov, messages[i].msg_hdr.msg_iovlen, &own);
    }
  } else if (number == SYS_readv || number == SYS_writev || number == SYS_preadv || number == SYS_pwritev ||
             number == SYS_preadv2 || number == SYS_pwritev2) {
    activate_vectors((const struct iovec*)words[1], (uint32_t)words[2], &own);
  }
  // The call may block, and signals must interrupt it as they would have.
  set_signal_mask(*mask_of(&context->uc_sigmask));
  const long result = raw_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  if (own != NULL) {
    block_signals();
    HOLD_UNTIL_RETURN(shadow_lock);
    *own = (struct pin){0, 0};
  }
  return result;
}

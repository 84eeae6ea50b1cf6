#include "sandbox-classes/process-guest/mirrors.h"

#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "sandbox-classes/process-guest/channels.h"
#include "sandbox-classes/process-guest/lock.h"
#include "sandbox-classes/process-guest/memory.h"
#include "sandbox-classes/process-guest/signals.h"

enum { MOST_PINS = 256, LARGEST_STRUCTURE = 64 << 10 };

// Held from asking for a page to making it accessible, so that no doze comes in between.
static uint32_t shadow_lock;

// What system calls in progress use. A free one is empty.
static struct pin {
  uint64_t begin, end;
} pins[MOST_PINS];

static void set_signal_mask(const sigset_t* mask, sigset_t* previous) {
  GATE(SYS_rt_sigprocmask, SIG_SETMASK, mask, previous, sizeof(uint64_t));
}

static bool is_own_shadow(uint64_t address) {
  return cheri_jni_is_shadow(address) && is_in_heap(cheri_jni_heap_address(address), 1);
}

// With the lock held.
static bool wake_range(uint64_t address, uint64_t size, bool is_write) {
  uint64_t awake[CHERI_JNI_WORDS] = {address, size, is_write};
  ask_jvm(CHERI_JNI_ACTIVATE, 0, awake);
  return awake[1] != 0 && GATE(SYS_mprotect, awake[0], awake[1], PROT_READ | (awake[2] != 0 ? PROT_WRITE : 0)) == 0;
}

bool activate_shadow(uint64_t address, bool is_write) {
  if (!is_own_shadow(address)) {
    return false;
  }
  const sigset_t blocked = asynchronous_signals();
  set_signal_mask(&blocked, NULL);
  HOLD_UNTIL_RETURN(shadow_lock);
  return wake_range(address, 1, is_write);
}

static bool protect_unless_pinned(uint64_t address, uint64_t size, bool even_if_pinned) {
  HOLD_UNTIL_RETURN(shadow_lock);
  for (const struct pin* pin = pins; pin < pins + MOST_PINS && !even_if_pinned; ++pin) {
    if (pin->begin < address + size && address < pin->end) {
      return false;
    }
  }
  return GATE(SYS_mprotect, address, size, PROT_NONE) == 0;
}

bool deactivate_shadow(uint64_t address, uint64_t size, bool even_if_in_use) {
  const sigset_t blocked = asynchronous_signals();
  sigset_t previous;
  set_signal_mask(&blocked, &previous);
  const bool dozes = protect_unless_pinned(address, size, even_if_in_use);
  set_signal_mask(&previous, NULL);
  return dozes;
}

// One pin covers all of a call's ranges.
static void wake_and_pin(uint64_t address, uint64_t size, struct pin** own) {
  if (!is_own_shadow(address)) {
    return;
  }
  HOLD_UNTIL_RETURN(shadow_lock);
  for (struct pin* pin = pins; pin < pins + MOST_PINS && *own == NULL; ++pin) {
    if (pin->end == 0) {
      *pin = (struct pin){address, address + 1};
      *own = pin;
    }
  }
  if (*own != NULL) {
    **own = (struct pin){MIN((*own)->begin, address), MAX((*own)->end, address + size)};
  }
  wake_range(address, size, false);
}

static void wake_vectors(const struct iovec* vectors, uint64_t count, struct pin** own) {
  for (uint64_t i = 0; vectors != NULL && i < MIN(count, IOV_MAX); ++i) {
    wake_and_pin((uint64_t)vectors[i].iov_base, vectors[i].iov_len, own);
  }
}

long call_with_shadows(int number, const ucontext_t* context) {
  const greg_t* registers = context->uc_mcontext.gregs;
  const greg_t words[] = {registers[REG_RDI],
                          registers[REG_RSI],
                          registers[REG_RDX],
                          registers[REG_R10],
                          registers[REG_R8],
                          registers[REG_R9],
                          0};
  struct pin* own = NULL;
  // A buffer's size comes straight after it. Waking too much does no harm.
  for (int i = 0; i < 6; ++i) {
    wake_and_pin((uint64_t)words[i], MAX((uint32_t)words[i + 1], LARGEST_STRUCTURE), &own);
  }
  if ((number == SYS_sendmsg || number == SYS_recvmsg) && words[1] != 0) {
    const struct msghdr* message = (const struct msghdr*)words[1];
    wake_vectors(message->msg_iov, message->msg_iovlen, &own);
  } else if ((number == SYS_sendmmsg || number == SYS_recvmmsg) && words[1] != 0) {
    const struct mmsghdr* messages = (const struct mmsghdr*)words[1];
    for (uint32_t i = 0; i < MIN((uint32_t)words[2], IOV_MAX); ++i) {
      wake_vectors(messages[i].msg_hdr.msg_iov, messages[i].msg_hdr.msg_iovlen, &own);
    }
  } else if (number == SYS_readv || number == SYS_writev || number == SYS_preadv || number == SYS_pwritev ||
             number == SYS_preadv2 || number == SYS_pwritev2) {
    wake_vectors((const struct iovec*)words[1], (uint32_t)words[2], &own);
  }
  // The call may block, and signals must interrupt it as they would have.
  const sigset_t blocked = asynchronous_signals();
  set_signal_mask(&context->uc_sigmask, NULL);
  const long result = gate(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  if (own != NULL) {
    set_signal_mask(&blocked, NULL);
    HOLD_UNTIL_RETURN(shadow_lock);
    *own = (struct pin){0, 0};
  }
  return result;
}

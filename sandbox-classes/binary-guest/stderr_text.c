#include "sandbox-classes/binary-guest/stderr_text.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "sandbox-classes/binary-guest/runtime.h"

// Text that is too long keeps its start and its end, as either may hold the cause.
enum { KEPT_START = 768, DROPPED_AT_ONCE = 512, LONGEST_LINE = 600 };
_Static_assert(KEPT_START + DROPPED_AT_ONCE + LONGEST_LINE + sizeof "..." < CHERI_JNI_STDERR_TEXT_SIZE,
               "the line in progress lies after what is dropped");

static _Thread_local struct {
  size_t size;
  size_t line;  // Where the one in progress starts.
  char bytes[CHERI_JNI_STDERR_TEXT_SIZE];
} text;

void forget_stderr_text(void) { text.size = text.line = 0; }

void copy_stderr_text(char to[CHERI_JNI_STDERR_TEXT_SIZE]) { memcpy(to, text.bytes, text.size); }

// As "  12: function" or "   at file". A backtrace would crowd out the message, and the fault has its own.
static bool is_backtrace_line(const char* line) {
  const char* rest = line + strspn(line, " ");
  const size_t digits = strspn(rest, "0123456789");
  return rest != line && (digits != 0 ? rest[digits] == ':' : strncmp(rest, "at ", strlen("at ")) == 0);
}

static void add_byte(char byte) {
  if (byte == '\0' || (byte != '\n' && text.size - text.line >= LONGEST_LINE)) {
    return;
  }
  if (text.size == sizeof text.bytes) {
    text.size -= DROPPED_AT_ONCE;
    text.line -= DROPPED_AT_ONCE;
    memmove(&text.bytes[KEPT_START], &text.bytes[KEPT_START + DROPPED_AT_ONCE], text.size - KEPT_START);
    memset(&text.bytes[KEPT_START], '.', strlen("..."));
  }
  text.bytes[text.size++] = byte;
  if (byte == '\n') {
    text.size = text.line = is_backtrace_line(&text.bytes[text.line]) ? text.line : text.size;
  }
}

static void add_piece(struct iovec piece) {
  char copy[256];
  size_t size = sizeof copy;
  for (size_t done = 0; done < piece.iov_len && size != 0; done += size) {
    size = try_copy(copy, (const char*)piece.iov_base + done, MIN(sizeof copy, piece.iov_len - done));
    for (size_t i = 0; i < size; ++i) {
      add_byte(copy[i]);
    }
  }
}

void note_stderr_text(const struct iovec* pieces, size_t count) {
  struct iovec piece;
  for (size_t i = 0; i < MIN(count, IOV_MAX) && try_copy(&piece, &pieces[i], sizeof piece) == sizeof piece; ++i) {
    add_piece(piece);
  }
}

// Internet addresses as text.
#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sandbox-classes/libc/host.h"

const struct in6_addr in6addr_any = IN6ADDR_ANY_INIT;
const struct in6_addr in6addr_loopback = IN6ADDR_LOOPBACK_INIT;

static bool parse_version4(const char* text, uint8_t* bytes) {
  for (int i = 0; i < 4; ++i) {
    const size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 3 || (digits > 1 && *text == '0') || text[digits] != (i == 3 ? '\0' : '.')) {
      return false;
    }
    const unsigned long value = strtoul(text, NULL, 10);
    if (value > UINT8_MAX) {
      return false;
    }
    bytes[i] = value;
    text += digits + 1;
  }
  return true;
}

static bool parse_version6(const char* text, uint8_t* bytes) {
  int size = 0;
  int gap = -1;  // Where "::" was.
  if (strncmp(text, "::", 2) == 0) {
    gap = 0;
    text += 2;
  }
  while (*text != '\0') {
    const size_t digits = strspn(text, "0123456789abcdefABCDEF");
    if (text[digits] == '.' && size <= 12 && parse_version4(text, bytes + size)) {
      size += 4;
      break;
    }
    if (digits == 0 || digits > 4 || size == 16) {
      return false;
    }
    const unsigned long group = strtoul(text, NULL, 16);
    bytes[size++] = group >> 8;
    bytes[size++] = group;
    text += digits;
    if (gap < 0 && strncmp(text, "::", 2) == 0) {
      gap = size;
      text += 2;
    } else if (text[0] == ':' && text[1] != '\0') {
      ++text;
    } else if (*text != '\0') {
      return false;
    }
  }
  if (gap < 0) {
    return size == 16;
  }
  memmove(bytes + 16 - (size - gap), bytes + gap, size - gap);
  memset(bytes + gap, 0, 16 - size);
  return size < 16;
}

int inet_pton(int family, const char* text, void* address) {
  if (family != AF_INET && family != AF_INET6) {
    return fail(EAFNOSUPPORT);
  }
  uint8_t bytes[16];
  if (!(family == AF_INET ? parse_version4(text, bytes) : parse_version6(text, bytes))) {
    return 0;
  }
  memcpy(address, bytes, family == AF_INET ? 4 : 16);
  return 1;
}

static void format_version4(const uint8_t* bytes, char* text) {
  sprintf(text, "%d.%d.%d.%d", bytes[0], bytes[1], bytes[2], bytes[3]);
}

// As RFC 5952 asks: the first longest run of two or more zero groups becomes "::".
static void format_version6(const uint8_t* bytes, char* text) {
  int gap = -1;
  int gap_groups = 1;
  for (int i = 0, run = 0; i < 8; ++i) {
    run = (bytes[2L * i] | bytes[2 * i + 1]) == 0 ? run + 1 : 0;
    if (run > gap_groups) {
      gap = i + 1 - run;
      gap_groups = run;
    }
  }
  if (gap == 0 && gap_groups == 5 && (bytes[10] & bytes[11]) == UINT8_MAX) {
    format_version4(bytes + 12, stpcpy(text, "::ffff:"));
    return;
  }
  for (int i = 0; i < 8; ++i) {
    if (i == gap) {
      text = stpcpy(text, i == 0 ? "::" : ":");
      i += gap_groups - 1;
    } else {
      text += sprintf(text, i == 7 ? "%x" : "%x:", bytes[2L * i] << 8 | bytes[2 * i + 1]);
    }
  }
}

const char* inet_ntop(int family, const void* address, char* text, socklen_t size) {
  char whole[INET6_ADDRSTRLEN];
  if (family != AF_INET && family != AF_INET6) {
    errno = EAFNOSUPPORT;
    return NULL;
  }
  (family == AF_INET ? format_version4 : format_version6)(address, whole);
  if (strlcpy(text, whole, size) >= size) {
    errno = ENOSPC;
    return NULL;
  }
  return text;
}

int inet_aton(const char* text, struct in_addr* address) { return inet_pton(AF_INET, text, address); }

in_addr_t inet_addr(const char* text) {
  struct in_addr address;
  return inet_aton(text, &address) ? address.s_addr : INADDR_NONE;
}

char* inet_ntoa(struct in_addr address) {
  static _Thread_local char text[INET_ADDRSTRLEN];
  format_version4((const uint8_t*)&address, text);
  return text;
}

struct answer {
  struct addrinfo information;
  union {
    struct sockaddr_in version4;
    struct sockaddr_in6 version6;
  };
};

int getaddrinfo(const char* host, const char* service, const struct addrinfo* hints, struct addrinfo** result) {
  const struct addrinfo wanted = hints != NULL ? *hints : (struct addrinfo){0};
  char* end = "";
  const unsigned long port = service != NULL ? strtoul(service, &end, 10) : 0;
  if (*end != '\0' || port > UINT16_MAX) {
    return EAI_SERVICE;
  }
  if (host == NULL && (wanted.ai_flags & AI_PASSIVE)) {
    host = wanted.ai_family == AF_INET6 ? "::" : "0.0.0.0";
  } else if (host == NULL || strcmp(host, "localhost") == 0) {
    host = wanted.ai_family == AF_INET6 ? "::1" : "127.0.0.1";
  }
  const int family = strchr(host, ':') != NULL ? AF_INET6 : AF_INET;
  struct answer answer = {.version6 = {.sin6_family = family, .sin6_port = htons(port)}};
  void* address = family == AF_INET ? (void*)&answer.version4.sin_addr : &answer.version6.sin6_addr;
  if ((wanted.ai_family != AF_UNSPEC && wanted.ai_family != family) || inet_pton(family, host, address) != 1) {
    return EAI_NONAME;
  }
  struct answer* kept = malloc(sizeof *kept);
  if (kept == NULL) {
    return EAI_MEMORY;
  }
  *kept = answer;
  kept->information = (struct addrinfo){
      .ai_family = family,
      .ai_socktype = wanted.ai_socktype != 0 ? wanted.ai_socktype : SOCK_STREAM,
      .ai_protocol = wanted.ai_protocol,
      .ai_addrlen = family == AF_INET ? sizeof kept->version4 : sizeof kept->version6,
      .ai_addr = (struct sockaddr*)&kept->version4,
  };
  *result = &kept->information;
  return 0;
}

void freeaddrinfo(struct addrinfo* list) { free(list); }

const char* gai_strerror(int error) {
  switch (error) {
    case EAI_NONAME:
      return "Not a numeric address, and sandboxes have no resolver";
    case EAI_SERVICE:
      return "Not a port number";
    case EAI_MEMORY:
      return "Out of memory";
    default:
      return "Unknown error";
  }
}

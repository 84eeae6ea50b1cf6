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

// Up to four numbers in C's notation, of which the last fills the bytes that are left.
int inet_aton(const char* text, struct in_addr* address) {
  uint32_t value = 0;
  for (int bits_left = 32; bits_left != 0 && isdigit(*text); bits_left -= 8) {
    char* end = NULL;
    const unsigned long part = strtoul(text, &end, 0);
    if (*end != '.') {
      const bool is_valid = part >> bits_left == 0 && (*end == '\0' || isspace(*end));
      if (is_valid && address != NULL) {
        address->s_addr = htonl(value | part);
      }
      return is_valid;
    }
    if (part > UINT8_MAX) {
      break;
    }
    value |= part << (bits_left - 8);
    text = end + 1;
  }
  return 0;
}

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

// One answer for each type of socket that the hints allow. Gives the new end of the list.
static struct addrinfo** add_answers(struct addrinfo** end, const struct addrinfo* wanted, struct answer answer) {
  static const int types[][2] = {{SOCK_STREAM, IPPROTO_TCP}, {SOCK_DGRAM, IPPROTO_UDP}, {3 /* SOCK_RAW */, 0}};
  for (size_t i = 0; i < sizeof types / sizeof types[0]; ++i) {
    if ((wanted->ai_socktype == 0 || wanted->ai_socktype == types[i][0]) &&
        (wanted->ai_protocol == 0 || wanted->ai_protocol == types[i][1])) {
      struct answer* kept = memcpy(malloc(sizeof *kept), &answer, sizeof answer);
      kept->information = (struct addrinfo){
          .ai_flags = wanted->ai_flags,
          .ai_family = answer.version4.sin_family,
          .ai_socktype = types[i][0],
          .ai_protocol = types[i][1],
          .ai_addrlen = answer.version4.sin_family == AF_INET ? sizeof kept->version4 : sizeof kept->version6,
          .ai_addr = (struct sockaddr*)&kept->version4,
      };
      *end = &kept->information;
      end = &kept->information.ai_next;
    }
  }
  return end;
}

static int parse_host(const char* host, const struct addrinfo* wanted, struct answer* answer) {
  const bool may_be_name = !(wanted->ai_flags & AI_NUMERICHOST);
  if (may_be_name && strcmp(host, "localhost") == 0) {
    host = wanted->ai_family == AF_INET6 ? "::1" : "127.0.0.1";
  }
  const int family = answer->version4.sin_family = strchr(host, ':') != NULL ? AF_INET6 : AF_INET;
  if (family == AF_INET ? !inet_aton(host, &answer->version4.sin_addr)
                        : inet_pton(family, host, &answer->version6.sin6_addr) != 1) {
    if (may_be_name) {
      unsupported("look up the names of hosts");
    }
    return EAI_NONAME;
  }
  return wanted->ai_family == AF_UNSPEC || wanted->ai_family == family ? 0 : EAI_ADDRFAMILY;
}

int getaddrinfo(const char* host, const char* service, const struct addrinfo* hints, struct addrinfo** result) {
  const struct addrinfo wanted = hints != NULL ? *hints : (struct addrinfo){0};
  char* rest = "";
  const unsigned long port = service != NULL ? strtoul(service, &rest, 10) : 0;
  if ((host == NULL && service == NULL) || (*rest != '\0' && (wanted.ai_flags & AI_NUMERICSERV))) {
    return EAI_NONAME;
  }
  if (*rest != '\0') {
    unsupported("look up the names of services");
    return EAI_SERVICE;
  }
  // Without a host there is an address of each family, in glibc's order.
  const bool is_passive = wanted.ai_flags & AI_PASSIVE;
  const char* const hosts[] = {host ?: (is_passive ? "0.0.0.0" : "::1"), is_passive ? "::" : "127.0.0.1"};
  *result = NULL;
  struct addrinfo** end = result;
  int error = 0;
  for (int i = 0; i < (host != NULL ? 1 : 2); ++i) {
    struct answer answer = {.version6 = {.sin6_port = htons(port)}};
    error = parse_host(hosts[i], &wanted, &answer);
    end = error == 0 ? add_answers(end, &wanted, answer) : end;
  }
  if (*result == NULL) {
    return error ?: EAI_SOCKTYPE;
  }
  (*result)->ai_canonname = host != NULL && (wanted.ai_flags & AI_CANONNAME) ? strdup(host) : NULL;
  return 0;
}

void freeaddrinfo(struct addrinfo* list) {
  while (list != NULL) {
    struct addrinfo* next = list->ai_next;
    free(list->ai_canonname);
    free(list);
    list = next;
  }
}

const char* gai_strerror(int error) {
  static const struct {
    int error;
    const char* text;
  } texts[] = {{EAI_NONAME, "Name or service not known"},
               {EAI_AGAIN, "Temporary failure in name resolution"},
               {EAI_FAIL, "Non-recoverable failure in name resolution"},
               {EAI_FAMILY, "ai_family not supported"},
               {EAI_SOCKTYPE, "ai_socktype not supported"},
               {EAI_SERVICE, "Servname not supported for ai_socktype"},
               {EAI_ADDRFAMILY, "Address family for hostname not supported"},
               {EAI_MEMORY, "Memory allocation failure"},
               {EAI_SYSTEM, "System error"}};
  for (size_t i = 0; i < sizeof texts / sizeof texts[0]; ++i) {
    if (texts[i].error == error) {
      return texts[i].text;
    }
  }
  return "Unknown error";
}

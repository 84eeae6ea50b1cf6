// Parses JSON-like text into a tree of a million nodes, each from malloc, walks the tree, and frees it.
#include <stdlib.h>
#include <string.h>

#include "bench/native/workload.h"

enum { kRecords = 100000 };  // Each is ten nodes.

struct node {
  struct node* first_child;
  struct node* next;
  char* text;  // Of a string.
  uint64_t number;
};

static const char kRecord[] = "[1729,\"a name\",[3,14,159],[\"tag\",26]],";

static struct node* parse(const char** cursor) {
  struct node* node = calloc(1, sizeof *node);
  const char* at = *cursor;
  if (*at == '[') {
    for (struct node** link = &node->first_child; *at != ']'; link = &(*link)->next) {
      *cursor = at + 1;
      *link = parse(cursor);
      at = *cursor;
    }
    ++at;
  } else if (*at == '"') {
    const char* start = ++at;
    while (*at++ != '"') {
    }
    node->text = malloc(at - start);
    memcpy(node->text, start, at - start - 1);
    node->text[at - start - 1] = '\0';
  } else {
    for (; *at >= '0' && *at <= '9'; ++at) {
      node->number = node->number * 10 + (*at - '0');
    }
  }
  *cursor = at;
  return node;
}

static uint64_t walk(const struct node* node, uint64_t hash) {
  for (; node != NULL; node = node->next) {
    hash = walk(node->first_child, hash * 31 + node->number + (node->text != NULL ? node->text[0] : 0));
  }
  return hash;
}

static void destroy(struct node* node) {
  while (node != NULL) {
    struct node* next = node->next;
    destroy(node->first_child);
    free(node->text);
    free(node);
    node = next;
  }
}

uint64_t workload(const unsigned char* input, uint32_t length) {
  enum { kRecordLength = sizeof kRecord - 1 };
  static char* document;
  if (document == NULL) {
    document = malloc(1 + kRecords * kRecordLength);
    document[0] = '[';
    for (size_t record = 0; record < kRecords; ++record) {
      memcpy(document + 1 + record * kRecordLength, kRecord, kRecordLength);
    }
    document[(size_t)kRecords * kRecordLength] = ']';
  }
  const char* cursor = document;
  struct node* root = parse(&cursor);
  const uint64_t hash = walk(root, 1);
  destroy(root);
  return hash;
}

#include "sandbox-classes/binary-guest/free_ranges.h"

#include <string.h>

#include "sandbox-classes/binary-guest/runtime.h"

// As many as the kernel allows mappings. Beyond that, addresses are lost and never given out again.
enum { MOST_RANGES = 65536 };

// In order, and none touches the next.
static struct range {
  uint64_t begin, end;
} ranges[MOST_RANGES];
static size_t range_count;

static size_t first_ending_after(uint64_t address) {
  size_t low = 0;
  for (size_t high = range_count; low < high;) {
    const size_t middle = (low + high) / 2;
    if (ranges[middle].end > address) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// Puts `count` ranges in the place of those from `first` up to `last`.
static void replace_ranges(size_t first, size_t last, const struct range* with, size_t count) {
  if (range_count - (last - first) + count > MOST_RANGES) {
    --count;
  }
  memmove(&ranges[first + count], &ranges[last], (range_count - last) * sizeof *ranges);
  memcpy(&ranges[first], with, count * sizeof *ranges);
  range_count = range_count - (last - first) + count;
}

void take_range(uint64_t begin, uint64_t end) {
  const size_t first = first_ending_after(begin);
  size_t last = first;
  while (last < range_count && ranges[last].begin < end) {
    ++last;
  }
  struct range rest[2];
  size_t count = 0;
  if (first < last && ranges[first].begin < begin) {
    rest[count++] = (struct range){ranges[first].begin, begin};
  }
  if (first < last && ranges[last - 1].end > end) {
    rest[count++] = (struct range){end, ranges[last - 1].end};
  }
  replace_ranges(first, last, rest, count);
  if (shared->heap_used < end - layout.heap) {
    shared->heap_used = end - layout.heap;
  }
}

uint64_t take_any_range(uint64_t size) {
  for (size_t i = 0; i < range_count; ++i) {
    const uint64_t begin = ranges[i].begin;
    if (ranges[i].end - begin >= size) {
      take_range(begin, begin + size);
      return begin;
    }
  }
  return 0;
}

void free_range(uint64_t begin, uint64_t end) {
  struct range merged = {begin, end};
  const size_t first = first_ending_after(begin - 1);
  size_t last = first;
  for (; last < range_count && ranges[last].begin <= end; ++last) {
    merged.begin = ranges[last].begin < merged.begin ? ranges[last].begin : merged.begin;
    merged.end = ranges[last].end > merged.end ? ranges[last].end : merged.end;
  }
  replace_ranges(first, last, &merged, 1);
}

uint64_t free_bytes_at(uint64_t address) {
  const size_t index = first_ending_after(address);
  return index < range_count && ranges[index].begin <= address ? ranges[index].end - address : 0;
}

uint64_t taken_bytes_at(uint64_t address) {
  const size_t index = first_ending_after(address);
  const uint64_t end = index < range_count ? ranges[index].begin : layout.heap + layout.heap_size;
  return end > address ? end - address : 0;
}

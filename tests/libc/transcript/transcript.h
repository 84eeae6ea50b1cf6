// Each topic prints what the C library does. glibc is the judge of what is right.
#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdio.h>

// Prints an integer expression's text and value.
#define SHOW(expression) show_integer(#expression, (long)(expression))
#define SHOW_TEXT(expression) show_text(#expression, expression)
// Adds errno, for a call that is meant to fail.
#define SHOW_ERROR(expression) (errno = 0, show_error(#expression, (long)(expression)))

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

void show_integer(const char* expression, long value);
void show_text(const char* expression, const char* value);
void show_error(const char* expression, long value);

// The same sequence in every run.
uint64_t next_random(void);
double random_double(void);

void arithmetic(void);
void calendar(void);
void control(void);
void files(void);
void formats(void);
void habits(void);
void locales(void);
void maths(void);
void memory(void);
void network(void);
void streams(void);
void strings(void);
void threads(void);
void zones(void);

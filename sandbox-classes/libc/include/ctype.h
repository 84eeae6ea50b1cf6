/* Computed, not looked up: programs pass negative chars, which would fall outside a table's bounds. */
#ifndef _CHERI_JNI_CTYPE_H
#define _CHERI_JNI_CTYPE_H

int isalnum(int);
int isalpha(int);
int isascii(int);
int isblank(int);
int iscntrl(int);
int isdigit(int);
int isgraph(int);
int islower(int);
int isprint(int);
int ispunct(int);
int isspace(int);
int isupper(int);
int isxdigit(int);
int toascii(int);
int tolower(int);
int toupper(int);

#ifdef _COMPILING_NEWLIB
#define isspace_l(character, locale) isspace(character)
#define isdigit_l(character, locale) isdigit(character)
#define tolower_l(character, locale) tolower(character)
#define toupper_l(character, locale) toupper(character)
#endif

#endif

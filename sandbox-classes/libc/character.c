// Classes of characters in the "C" locale.
#include <ctype.h>

static int between(int character, unsigned first, unsigned last) { return character - first <= last - first; }

int isascii(int character) { return between(character, 0, 0x7F); }
int isdigit(int character) { return between(character, '0', '9'); }
int islower(int character) { return between(character, 'a', 'z'); }
int isupper(int character) { return between(character, 'A', 'Z'); }
int isgraph(int character) { return between(character, '!', '~'); }
int isprint(int character) { return between(character, ' ', '~'); }
int isalpha(int character) { return islower(character | 0x20); }
int isalnum(int character) { return isalpha(character) || isdigit(character); }
int isblank(int character) { return character == ' ' || character == '\t'; }
int iscntrl(int character) { return between(character, 0, 0x1F) || character == 0x7F; }
int ispunct(int character) { return isgraph(character) && !isalnum(character); }
int isspace(int character) { return character == ' ' || between(character, '\t', '\r'); }
int isxdigit(int character) { return isdigit(character) || between(character | 0x20, 'a', 'f'); }
int toascii(int character) { return character & 0x7F; }
int tolower(int character) { return isupper(character) ? character | 0x20 : character; }
int toupper(int character) { return islower(character) ? character & ~0x20 : character; }

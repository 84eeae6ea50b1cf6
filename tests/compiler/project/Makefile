# An ordinary Makefile, which knows nothing of sandboxes.
CFLAGS = -O3 -g -fPIC -Wall -Werror -MMD -MP -pthread
CPPFLAGS = -I. -D SECOND=7

all: program answer.sandbox

libfactors.a: factors.o
	$(AR) rcs $@ $^

program: program.o libfactors.a
	$(CC) -o $@ program.o -L. -lfactors -lm -lpthread

answer.sandbox: answer.o libfactors.a
	$(CC) -shared -Wl,-soname,libanswer.so -Wl,-z,defs -o $@ $^

-include *.d

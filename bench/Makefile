# Builds each benchmark's C in every variant, into build/bench/VARIANT. Run from the checkout's root, after `make`.

OUT := build/bench
JDK := $(shell scripts/find-jdk 17)
LZ4 := $(shell scripts/fetch-source lz4)/lib
SQLITE := $(shell scripts/fetch-source sqlite3)
ZLIB := build/third-party/zlib
WASM_RUNTIME := /usr/share/wabt/wasm2c
LIBRARIES := $(shell scripts/maven-class-path org.openjdk.jmh:jmh-generator-annprocess:1.37 \
  io.netty:netty-transport-native-epoll:4.2.21.Final:jar:linux-x86_64 \
  com.github.luben:zstd-jni:1.5.7-6 org.xerial:sqlite-jdbc:3.54.1.0 at.yawk.lz4:lz4-java:1.14.1 \
  org.rocksdb:rocksdbjni:11.8.1:jar:linux64):build/share/java/cheri-jni.jar:build/examples/examples.jar

# The same compiler and flags for all.
FLAGS := -O2 -DNDEBUG -I. -w
SHARED := clang-19 -shared -fPIC -fvisibility=hidden -I$(JDK)/include -I$(JDK)/include/linux

WORKLOADS := zlib lz4 image sqlite tree
zlib_sources := $(addprefix $(ZLIB)/,adler32.c crc32.c deflate.c inffast.c inflate.c inftrees.c trees.c zutil.c)
zlib_flags := -I$(ZLIB)
lz4_sources := $(LZ4)/lz4.c
lz4_flags := -I$(LZ4) -DLZ4LIB_VISIBILITY=
image_flags := -I/usr/include/stb
sqlite_sources := $(SQLITE)/sqlite3.c
sqlite_flags := -I$(SQLITE) -DSQLITE_OS_OTHER=1 -DSQLITE_THREADSAFE=0 -DSQLITE_TEMP_STORE=3 -DSQLITE_OMIT_LOCALTIME \
  -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_OMIT_WAL

WORKLOAD = $(FLAGS) $($*_flags) bench/native/$*_workload.c $($*_sources)
GLUE = -DMETHOD=Java_org_cherijni_bench_Compute_$* bench/native/compute.c
TOOLCHAIN := build/lib/cheri-jni/cheri-jni-cc $(wildcard build/lib/cheri-jni/sysroot/lib/*)

all: $(OUT)/class-path $(OUT)/capability/calls.sandbox $(OUT)/plain/libcalls.so $(OUT)/plain/libraw_access.so \
  $(OUT)/capability/downcalls.sandbox $(OUT)/plain/libdowncalls.so \
  $(foreach name,$(WORKLOADS),$(OUT)/capability/compute_$(name).sandbox \
    $(foreach variant,plain asan wasm2c,$(OUT)/$(variant)/libcompute_$(name).so))

$(shell mkdir -p $(addprefix $(OUT)/,capability plain asan wasm2c))

$(OUT)/capability/calls.sandbox $(OUT)/capability/downcalls.sandbox: $(OUT)/capability/%.sandbox: bench/native/%.c $(TOOLCHAIN)
	build/bin/cheri-jni cc $(FLAGS) $< -o $@

$(OUT)/plain/libcalls.so $(OUT)/plain/libraw_access.so $(OUT)/plain/libdowncalls.so: $(OUT)/plain/lib%.so: bench/native/%.c
	$(SHARED) $(FLAGS) $< -o $@

$(OUT)/capability/compute_%.sandbox: bench/native/%_workload.c $(TOOLCHAIN)
	build/bin/cheri-jni cc $(WORKLOAD) $(GLUE) -o $@

$(OUT)/plain/libcompute_%.so: bench/native/%_workload.c
	$(SHARED) $(WORKLOAD) $(GLUE) -lm -o $@

$(OUT)/asan/libcompute_%.so: bench/native/%_workload.c
	$(SHARED) -fsanitize=address -shared-libasan $(WORKLOAD) $(GLUE) -lm -o $@

# The JVM owns SIGSEGV, so the guard pages are there but a trap would not be recovered from.
$(OUT)/wasm2c/libcompute_%.so: bench/native/%_workload.c bench/native/wasm2c_host.c
	clang-19 --target=wasm32-wasi -mexec-model=reactor $(WORKLOAD) -z stack-size=1048576 \
	  -Wl,--export=workload,--export=malloc,--export=free -o $(@D)/$*.wasm
	wasm2c --module-name=module $(@D)/$*.wasm -o $(@D)/$*.c
	$(SHARED) $(FLAGS) -DWASM_RT_SKIP_SIGNAL_RECOVERY=1 -I$(WASM_RUNTIME) $(@D)/$*.c $(WASM_RUNTIME)/wasm-rt-impl.c \
	  bench/native/wasm2c_host.c $(GLUE) -lm -o $@

include bench/sqlite-jdbc.mk

$(OUT)/class-path: $(wildcard bench/java/org/cherijni/bench/*.java)
	rm -rf $(OUT)/classes
	@$(JDK)/bin/javac -Xlint:all,-processing -Werror -XDignore.symbol.file -cp $(LIBRARIES) -d $(OUT)/classes $^
	@echo $(OUT)/classes:$(LIBRARIES) > $@

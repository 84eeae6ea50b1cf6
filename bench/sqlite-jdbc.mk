# sqlite-jdbc's C, built for a capability sandbox that stands in for the library in its jar. This is the release that
# goes with Debian's SQLite, and its C is in its jar of sources.

JDBC := org.xerial:sqlite-jdbc:3.40.1.0
JDBC_OUT := $(OUT)/sqlite-jdbc

$(JDBC_OUT)/NativeDB.c:
	mkdir -p $(@D)
	cd $(@D) && $(JDK)/bin/jar xf $(shell scripts/maven-class-path $(JDBC):jar:sources | cut -d: -f1) org/sqlite/core
	touch $(@D)/NativeDB.h
	cp $(@D)/org/sqlite/core/NativeDB.c $@

# javac would write NativeDB.h, of which the C needs only jni.h.
$(JDBC_OUT)/sqlite.sandbox: $(JDBC_OUT)/NativeDB.c bench/native/no_extensions.c $(TOOLCHAIN)
	build/bin/cheri-jni cc $(FLAGS) -I$(SQLITE) -include jni.h -DSQLITE_ENABLE_COLUMN_METADATA \
	  -DSQLITE_DEFAULT_MEMSTATUS=0 -DSQLITE_MAX_WORKER_THREADS=0 -DSQLITE_OMIT_LOAD_EXTENSION \
	  $(filter %.c,$^) $(SQLITE)/sqlite3.c -o $@

$(JDBC_OUT)/policy.toml: $(JDBC_OUT)/sqlite.sandbox
	scripts/maven-class-path $(JDBC) > $(@D)/class-path
	printf '%s\n' 'version = 1' '[sandbox.sqlite]' "libraries = ['*sqlitejdbc*']" "sandbox_file = '$(abspath $<)'" > $@

all: $(JDBC_OUT)/policy.toml

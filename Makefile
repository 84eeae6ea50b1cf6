# The front door. CMake builds the native parts and Maven the jars. Each target first installs what it lacks.

.DEFAULT_GOAL := all
.PHONY: all configure run test-programs check check-jdk check-sanitizers fuzz conformance libraries integration lint format soak bench bench-load clean
.NOTPARALLEL:

JOBS ?= $(shell nproc)
# The limit only turns a hang into a failure that has a name.
CTEST = ctest -j $(JOBS) --output-on-failure --timeout 900
CMAKE = cmake -S . -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 \
  -DCHERI_JNI_JDK="$$(scripts/find-jdk 17)" -DCHERI_JNI_TEST_JDK="$$(scripts/find-jdk 25 || scripts/find-jdk 17)" \
  -DCHERI_JNI_GLIBC="$$(scripts/find-glibc)" \
  -DCMAKE_C_COMPILER_LAUNCHER="$$(command -v ccache)" -DCMAKE_CXX_COMPILER_LAUNCHER="$$(command -v ccache)"

all: configure
	ninja -C build -j $(JOBS)

configure: packages-build
	@$(CMAKE) -B build > /dev/null

packages-%:
	@scripts/install-packages $*

# FILE=path picks the file to compress.
export FILE
run: all
	@scripts/run-demo "$$FILE"
	@scripts/run-crash-demo

test-programs: packages-check all
	ninja -C build -j $(JOBS) test_programs

check: test-programs
	$(CTEST) --test-dir build
	scripts/java-tests
	scripts/java-tests -j 21 -k process jni.DirectBufferTest half scopes
	$(MAKE) check-sanitizers

# All the Java tests on one JDK, of which `check` runs only a few on JDK 21.
JDK ?= 21
check-jdk: test-programs
	for kind in capability process translated; do scripts/java-tests -j $(JDK) -k $$kind || exit; done

SANITIZED = CHERI_JNI_BUILD=$$(scripts/sanitized-build)
check-sanitizers: test-programs sanitize-address,undefined sanitize-thread
	$(SANITIZED) scripts/java-tests -j 25 jni faults scopes binding libraries lifecycle.ControlTest lifecycle.NormalEndTest

# The unit tests again, and under AddressSanitizer a short run of each fuzzer. They use the ordinary build's compiler
# and sandbox classes.
sanitize-%: export TSAN_OPTIONS = suppressions=$(CURDIR)/scripts/thread-sanitizer.supp
sanitize-%:
	@$(CMAKE) -B build/$@ -DCHERI_JNI_RUNTIME_ONLY=ON -DCHERI_JNI_TOOLS="$(CURDIR)/build" -DCHERI_JNI_SANITIZERS=$* > /dev/null
	ninja -C build/$@ -j $(JOBS) test_programs
	$(CTEST) --test-dir build/$@

# Each parser of hostile input for FUZZ_SECONDS, then random JNI calls with a new seed.
export FUZZ_SECONDS ?= 300
fuzz: test-programs sanitize-address,undefined
	ninja -C build/sanitize-address,undefined -j $(JOBS) fuzz
	$(SANITIZED) JAVA_TOOL_OPTIONS="-Dtests.jni.calls=200000 -Dtests.jni.seed=$$(date +%s)" scripts/java-tests jni.GeneratorTest

lint: packages-lint all
	scripts/lint

format: packages-lint
	scripts/lint --fix

soak: packages-check all
	ninja -C build -j $(JOBS) native_lifecycle native_domains
	scripts/java-tests lifecycle.Soak
	scripts/java-tests -j 25 domains.Soak

include packaging/packaging.mk

# The outside suites whole, of which `check` runs samples.
conformance: packages-check packages-conformance all
	ninja -C build program_main
	tests/conformance/torture.py -j $(JOBS)
	tests/conformance/csmith.py -j $(JOBS)
	tests/conformance/libraries.py -j $(JOBS)
	tests/conformance/torture.py -j $(JOBS) --translated
	tests/conformance/csmith.py -j $(JOBS) --translated
	tests/conformance/libraries.py -j $(JOBS) --translated
	ninja -C build native_foreign
	build/bin/cheri-jni cc -O2 -w -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_MAX_WORKER_THREADS=0 \
	  "$$(scripts/fetch-source sqlite3)/sqlite3.c" -o build/tests/sqlite3.sandbox
	SQLITE_SANDBOX=$(CURDIR)/build/tests/sqlite3.sandbox scripts/java-tests -j 25 -k capability foreign

# Real libraries from Maven Central, of which `check` runs a few. Rewrites the table in docs/libraries.md.
ISOLATION ?= process
libraries: packages-check all
	tests/libraries/run -j $(JOBS) --isolation $(ISOLATION)

# Spark and Kafka from Maven Central, each losing a sandbox under load.
integration: all
	for example in spark kafka; do \
	  for isolation in process translated; do examples/$$example/run $$isolation || exit; done; \
	done

# Measures everything, on both JDKs, and rewrites the figures in docs/performance.md.
bench: packages-check packages-bench all
	$(MAKE) -f bench/Makefile -j $(JOBS)
	bench/report.py $(PARTS)

bench-load: all
	$(MAKE) -f bench/Makefile build/bench/class-path build/bench/sqlite-jdbc/policy.toml
	bench/report.py load

clean:
	rm -rf build annotations/target classpath/target

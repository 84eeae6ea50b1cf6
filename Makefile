# The front door. CMake builds the native parts and Maven the jars.

.DEFAULT_GOAL := all
.PHONY: all configure

all: configure
	ninja -C build

configure: build/build.ninja

build/build.ninja:
	cmake -S . -B build -G Ninja -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 \
	  -DCHERI_JNI_JDK=$$(scripts/find-jdk 17) -DCHERI_JNI_TEST_JDK=$$(scripts/find-jdk 25) \
	  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_C_COMPILER_LAUNCHER=ccache

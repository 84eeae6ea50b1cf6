# Installing and packaging. docs/install.md describes the results.

.PHONY: install install-maven packages installable

# Not /usr/local, where our java would come before the system's on everyone's PATH.
PREFIX ?= /opt/cheri-jni
export PREFIX DESTDIR

# With these, a second checkout is built from the first one's cache.
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_NOHASHDIR ?= true

installable: packages-release all
	ninja -C build maven_repository

# A shell leaves the tilde of PREFIX=~/x alone unless it is bash.
install: installable
	@case $$PREFIX in "~/"*) PREFIX=$$HOME/$${PREFIX#??} ;; esac; PREFIX=$$(realpath -ms -- "$$PREFIX") && \
	  umask 022 && cmake --install build --prefix "$$PREFIX" > /dev/null && \
	  echo "Installed in $$DESTDIR$$PREFIX. Put $$PREFIX/bin on PATH, and run: cheri-jni doctor"

install-maven: configure
	ninja -C build maven_install

packages: installable
	packaging/make-packages build build/packages

# make            the command and the libraries, in build/
# make setup      install the Debian packages that are missing
# make demo       remove the duplicates from a small capture
# make test       run the tests; ONLY=pipeline picks a folder, WEIR_CORPUS=DIR adds captures
# make bench      measure, beside baselines; BENCH="cpu kernel" picks sections
# make lint       clang-format and clang-tidy
# make install    into PREFIX (/usr/local), with LIBDIR and DESTDIR; `make uninstall` undoes it
#
# NVCC= builds without CUDA. SANITIZE=address,undefined or thread, with BUILD=DIR, builds a checked copy.

BUILD ?= build

# `sudo make install` has another PATH and environment, yet should install what `make` built.
ifeq ($(MAKECMDGOALS),install)
$(eval $(file <$(BUILD)/settings.mk))
endif

ARCH ?= $(shell uname -m)
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard $(CUDA_HOME)/bin/nvcc /usr/local/cuda/bin/nvcc))
CFLAGS ?= -O2 -g
OBJCOPY ?= objcopy

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include

VERSION := $(shell sed -n 's/.*define WEIR_VERSION "\(.*\)"/\1/p' include/weir/weir.h)
SONAME := libweir.so.$(firstword $(subst ., ,$(VERSION)))
HEADERS := $(wildcard include/weir/*.h)

PACKAGES := gcc g++ binutils pkgconf libc6-dev libpcap-dev libinih-dev libjansson-dev libcmocka-dev \
	zlib1g-dev libzstd-dev liblz4-dev liblzma-dev libbz2-dev

WARNINGS := -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wundef -Wvla -Wwrite-strings $(if $(WERROR),-Werror)
CHECKS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
PREPROCESS = -D_GNU_SOURCE -Iinclude -I. $(CUDA_CPPFLAGS) $(CPPFLAGS)
LIBRARIES = -lpcap -lz -lzstd -llz4 -llzma -lbz2 $(CUDA_LIBRARIES) -lm
LINK = $(CC) -pthread $(CHECKS) -Wl,--as-needed $(LDFLAGS) -o $@

X86_SOURCES := $(wildcard kernels/*/avx*.c)
CUDA_SOURCES := $(wildcard kernels/*/*.cu pipeline/device/cuda*.c bench/cuda*.c bench/*.cu)
LEFT_OUT := $(if $(filter x86_64,$(ARCH)),,$(X86_SOURCES)) \
	$(if $(NVCC),pipeline/device/no_cuda.c,$(CUDA_SOURCES))
sources = $(filter-out $(LEFT_OUT),$(wildcard $(1)))
objects = $(patsubst %,$(BUILD)/obj/%.o,$(call sources,$(1)))

LIBRARY := $(call objects,kernels/*/*.c kernels/*/*.cu io/*.c io/live/*.c pipeline/*.c pipeline/*/*.c)
SUPPORT := $(call objects,tests/support/*.c)
TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/$(or $(ONLY),*)/test_*.c))
TEST_SCRIPTS := $(wildcard tests/$(or $(ONLY),*)/test_*.sh)
EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))

# Only these files get vector flags, so that the rest runs on any processor.
flags_kernels/rabin/avx2.c := -mavx2 -mpclmul -mbmi -mbmi2 -mpopcnt
flags_kernels/rabin/avx2_wide.c := $(flags_kernels/rabin/avx2.c) -mvpclmulqdq
flags_kernels/rabin/avx512.c := $(flags_kernels/rabin/avx2_wide.c) -mavx512f -mavx512bw -mavx512vl -mgfni

ifneq ($(NVCC),)
override NVCC := $(or $(shell command -v $(NVCC)),$(NVCC))
CUDA_ROOT := $(abspath $(dir $(realpath $(firstword $(NVCC))))..)
# Machine code for each generation that this nvcc knows, and PTX for those to come.
CUDA_ARCHS ?= $(filter 75 80 90 100 120,$(subst sm_,,$(shell $(NVCC) --list-gpu-code)))
NVCCFLAGS ?= -O3 -lineinfo
CUDA_TARGETS := $(foreach a,$(CUDA_ARCHS),-gencode arch=compute_$(a),code=sm_$(a)) \
	-gencode arch=compute_$(firstword $(CUDA_ARCHS)),code=compute_$(firstword $(CUDA_ARCHS))
CUDA_CPPFLAGS := -DWEIR_WITH_CUDA $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_ROOT)/include))
CUDA_LIBRARIES := -L$(CUDA_ROOT)/lib64 -lcudart_static -lstdc++ -ldl -lrt
endif

.PHONY: all setup demo test bench lint install uninstall clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/weir $(BUILD)/libweir.a $(BUILD)/libweir.so $(EXAMPLES)

setup:
	@scripts/install-missing $(PACKAGES) $(if $(filter test,$(MAKECMDGOALS)),tshark zstd lz4 xz-utils bzip2)

demo: $(BUILD)/weir
	$< dedup -r traces/sample.pcap -w $(BUILD)/clean.pcap --explain $(BUILD)/removed.tsv
	@head -n 5 $(BUILD)/removed.tsv

test: all $(TESTS)
	@WEIR=$(BUILD)/weir BUILD=$(BUILD) EXAMPLE_CC='$(CC) $(CHECKS)' scripts/run-tests $(TESTS) $(TEST_SCRIPTS)

bench: $(BUILD)/weir $(BUILD)/bench
	$(BUILD)/bench $(BUILD)/weir $(BENCH)

CODE = $(shell find include kernels io pipeline cli examples tests bench -name '*.[ch]' -o -name '*.cu*')
TIDIED = $(filter %.c %.cu,$(filter-out $(if $(NVCC),,$(CUDA_SOURCES)),$(CODE)))

lint: $(TIDIED:%=tidy/%)
	clang-format --dry-run --Werror $(CODE)

tidy/%.c: FORCE
	clang-tidy --quiet $*.c -- -std=c11 $(PREPROCESS) $(flags_$*.c)

# Older releases cannot parse CUDA 13.
CUDA_TIDY ?= clang-tidy-22
tidy/%.cu: FORCE
	$(CUDA_TIDY) --quiet --config-file=.clang-tidy-cuda $*.cu -- -std=c++17 -Iinclude -I. \
		--cuda-path=$(CUDA_ROOT) --cuda-host-only -nocudalib -Wno-unknown-cuda-version \
		-isystem $(CUDA_ROOT)/include/cccl

# Paths under the prefix are given relative to it, so that pkg-config can move them.
pc_path = $(patsubst $(PREFIX)/%,$${prefix}/%,$(1))
# The loader finds new libraries through its cache.
REFRESH_LOADER = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || PATH="$$PATH:/sbin" ldconfig)

install: $(BUILD)/weir $(BUILD)/libweir.a $(BUILD)/$(SONAME)
	install -D $(BUILD)/weir '$(DESTDIR)$(BINDIR)/weir'
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)/weir' $(HEADERS)
	install -D -m 644 $(BUILD)/libweir.a '$(DESTDIR)$(LIBDIR)/libweir.a'
	install -m 644 $(BUILD)/$(SONAME) '$(DESTDIR)$(LIBDIR)/libweir.so.$(VERSION)'
	ln -sf libweir.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libweir.so'
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(call pc_path,$(LIBDIR))|' \
		-e 's|@INCLUDEDIR@|$(call pc_path,$(INCLUDEDIR))|' -e 's|@VERSION@|$(VERSION)|' \
		-e 's|@LIBRARIES@|$(strip $(LIBRARIES))|' weir.pc.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/weir.pc'
	$(REFRESH_LOADER)

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/weir' $(HEADERS:include/%='$(DESTDIR)$(INCLUDEDIR)'/%) \
		$(addprefix '$(DESTDIR)$(LIBDIR)'/,libweir.a libweir.so $(SONAME) libweir.so.$(VERSION) pkgconfig/weir.pc)
	[ ! -d '$(DESTDIR)$(INCLUDEDIR)/weir' ] || rmdir --ignore-fail-on-non-empty '$(DESTDIR)$(INCLUDEDIR)/weir'
	$(REFRESH_LOADER)

clean:
	rm -rf $(BUILD)

# Objects are rebuilt when the settings change, and wait for `setup` when it is a goal.
CHOICES := CC CFLAGS CPPFLAGS LDFLAGS WERROR SANITIZE ARCH OBJCOPY NVCC NVCCFLAGS CUDA_ARCHS
quote = '$(subst ','\'',$(subst $$,$$$$,$(strip $(1))))'
PRINT_SETTINGS = printf '%s\n' $(foreach name,$(CHOICES),$(call quote,$(name) = $($(name)))) \
	$(call quote,IMPLIED_FLAGS = $(WARNINGS) $(CHECKS) $(PREPROCESS) $(CUDA_TARGETS))
$(BUILD)/settings.mk: FORCE | $(filter setup,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	@$(PRINT_SETTINGS) | cmp -s - $@ || $(PRINT_SETTINGS) >$@

$(BUILD)/obj/%.c.o: %.c $(BUILD)/settings.mk
	@mkdir -p $(@D)
	$(CC) -std=c11 -pthread -fPIC -MMD -MP $(PREPROCESS) $(WARNINGS) $(CHECKS) $(CFLAGS) $(flags_$<) -c $< -o $@

$(BUILD)/obj/%.cu.o: %.cu $(BUILD)/settings.mk
	@mkdir -p $(@D)
	$(NVCC) -std=c++17 -MMD -MP -Iinclude -I. $(CUDA_TARGETS) --threads 0 $(NVCCFLAGS) \
		-Xcompiler -fPIC,-fno-gnu-unique,-Wall,-Wextra $(if $(WERROR),-Werror all-warnings) -c $< -o $@

# One object, so that every name but weir_* can be made local and none clashes with a program's.
# Its section groups are dissolved, or a program with the same C++ templates would discard them.
$(BUILD)/obj/libweir.o: $(LIBRARY)
	$(CC) -r -nostdlib -Wl,--force-group-allocation $(if $(filter -flto%,$(CFLAGS)),-flinker-output=nolto-rel) $^ -o $@
	$(OBJCOPY) --wildcard --keep-global-symbol='weir_*' $@

# Tests and benchmarks reach the internal names through an archive of their own.
$(BUILD)/libweir.a: $(BUILD)/obj/libweir.o
$(BUILD)/obj/internal.a: $(LIBRARY)
$(BUILD)/libweir.a $(BUILD)/obj/internal.a:
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/$(SONAME): $(LIBRARY) libweir.map
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script=libweir.map $(LIBRARY) $(LIBRARIES)

$(BUILD)/libweir.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/weir: $(call objects,cli/*.c) $(BUILD)/libweir.a
	$(LINK) $^ -linih -ljansson $(LIBRARIES)

$(BUILD)/examples/%: $(BUILD)/obj/examples/%.c.o $(BUILD)/libweir.so
	@mkdir -p $(@D)
	$(LINK) $< -L$(BUILD) -lweir -lpcap -Wl,-rpath,'$$ORIGIN/..'

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.c.o $(SUPPORT) $(BUILD)/obj/internal.a
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -ljansson $(LIBRARIES)

$(BUILD)/bench: $(call objects,bench/*.c bench/*.cu) $(BUILD)/obj/internal.a
	$(LINK) $^ -ljansson $(LIBRARIES)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

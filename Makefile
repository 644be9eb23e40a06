# make            the command, the libraries and the examples, in build/
# make setup      install the Debian packages that are missing
# make demo       remove the duplicates from a small capture
# make test       run the tests; ONLY="io cli/test_run" picks some, WEIR_CORPUS=DIR adds captures
# make test-arm64 the same, cross-compiled and under qemu-user
# make fuzz       a short, seeded pass of the fuzz targets; tests/fuzz/fuzz.mk has longer runs
# make bench      measure, beside baselines; BENCH="cpu kernel" picks sections
# make bench-dpdk the same for DPDK's in-memory ports; BENCH="one --queues 4" gives its arguments
# make bench-starpu  empty CPU tasks beside StarPU, which needs libstarpu-dev
# make fuzz       a short pass of the fuzzers; tests/fuzz/fuzz.mk has the options
# make lint       clang-format and clang-tidy
# make install    into PREFIX (/usr/local), with LIBDIR and DESTDIR; `make uninstall` undoes it
# make deb        Debian packages, in build/
# make dist       a source archive, in build/
#
# NVCC= builds without CUDA, and DPDK= without DPDK. V=1 shows the compilers' commands.
# SANITIZE=address,undefined or thread, with BUILD=DIR, builds a checked copy.
#
# This file builds the product. mk/ has the other jobs.

BUILD ?= build

# `sudo make install` has another PATH and environment, yet should install what `make` built.
ifeq ($(MAKECMDGOALS),install)
$(eval $(file <$(BUILD)/settings.mk))
endif

# The compiler may be for another machine, or `setup` may have yet to install it.
ARCH ?= $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard $(CUDA_HOME)/bin/nvcc /usr/local/cuda/bin/nvcc))
PKG_CONFIG ?= pkg-config
ifeq ($(origin DPDK),undefined)
DPDK := $(shell $(PKG_CONFIG) --exists libdpdk 2>/dev/null && echo libdpdk)
# What is built depends on DPDK, so make starts again once `setup` has installed that.
ifeq ($(DPDK)$(MAKE_RESTARTS)$(filter setup,$(MAKECMDGOALS))$(filter test,$(MAKECMDGOALS)),setuptest)
include $(BUILD)/restart.mk
endif
endif
STARPU := $(firstword $(foreach v,1.4 1.3,$(shell $(PKG_CONFIG) --exists starpu-$(v) 2>/dev/null && echo starpu-$(v))))
CFLAGS ?= -O2 -g
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

VERSION := $(shell sed -n 's/.*define WEIR_VERSION "\(.*\)"/\1/p' include/weir/weir.h)
# The time of the latest commit, which a source archive gives to all its files.
SOURCE_DATE_EPOCH ?= $(shell { [ -e .git ] && git log -1 --format=%ct; } 2>/dev/null || stat -c %Y Makefile)
SONAME := libweir.so.$(firstword $(subst ., ,$(VERSION)))
MODULE_NAME := libweir-dpdk.so.$(VERSION)
MODULE := $(if $(DPDK),$(BUILD)/$(MODULE_NAME))

LIBRARY_PACKAGES := libc6-dev libpcap-dev libinih-dev libjansson-dev libcmocka-dev \
	zlib1g-dev libzstd-dev liblz4-dev liblzma-dev libbz2-dev libxxhash-dev
PACKAGES := gcc g++ binutils pkgconf $(LIBRARY_PACKAGES)

WARNINGS := -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wundef -Wvla -Wwrite-strings $(if $(WERROR),-Werror)
CHECKS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
PREPROCESS = -D_GNU_SOURCE -Iinclude -I. $(CUDA_CPPFLAGS) $(CPPFLAGS)
LIBRARIES = -lpcap -lz -lzstd -llz4 -llzma -lbz2 -lxxhash $(CUDA_LIBRARIES) -ldl -lm
# A sanitizer makes each call of dlopen itself, and sees only the older kind of run path.
LINK_CHECKS := $(CHECKS) $(if $(SANITIZE),-Xlinker --disable-new-dtags)
LINKER = $(CC) -pthread $(LINK_CHECKS) -Wl,--as-needed $(LDFLAGS)
LINK = $(LINKER) -o $@

# Prefetches for writing. Processors that lack the instruction pass over it.
TUNING := $(if $(filter x86_64,$(ARCH)),-mprfchw)
X86_SOURCES := $(wildcard kernels/*/avx*.c)
CUDA_SOURCES := $(wildcard kernels/*/*.cu pipeline/device/cuda*.c bench/cuda*.c* bench/*/cuda*.c* \
	examples/*.cu tests/*/cuda_*.c tests/*/*.cu)
DPDK_SOURCES := $(wildcard dpdk/*.c examples/dpdk*.c bench/dpdk/*.c tests/dpdk/test_host.c tests/dpdk/test_nic_sizes.c)
LEFT_OUT := $(if $(filter x86_64,$(ARCH)),,$(X86_SOURCES)) \
	$(if $(NVCC),pipeline/device/no_cuda.c,$(CUDA_SOURCES)) \
	$(if $(DPDK),,$(DPDK_SOURCES) $(wildcard tests/dpdk/* bench/dpdk/*)) \
	$(if $(STARPU),,$(wildcard bench/starpu/*))
sources = $(filter-out $(LEFT_OUT),$(wildcard $(1)))
objects = $(patsubst %,$(BUILD)/obj/%.o,$(call sources,$(1)))

LIBRARY := $(call objects,kernels/*/*.c kernels/*/*.cu io/*.c io/live/*.c pipeline/*.c pipeline/*/*.c)
CUDA_EXAMPLES := $(patsubst %.cu,$(BUILD)/%,$(call sources,examples/*.cu))
EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(call sources,examples/*.c)) \
	$(or $(CUDA_EXAMPLES),$(BUILD)/examples/search)

# Only these files get vector flags, so that the rest runs on any processor.
# They load and ignore bytes past a batch, which a live source may be filling: no race that matters.
flags_kernels/rabin/avx2.c := -mavx2 -mpclmul -mbmi -mbmi2 -mpopcnt -fno-sanitize=thread
flags_kernels/rabin/avx2_wide.c := $(flags_kernels/rabin/avx2.c) -mvpclmulqdq
flags_kernels/rabin/avx512.c := $(flags_kernels/rabin/avx2_wide.c) -mavx512f -mavx512bw -mavx512vl -mgfni

# The same for DPDK's flags, which name a processor.
ifneq ($(DPDK),)
DPDK_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(DPDK)))
DPDK_LIBRARIES := $(shell $(PKG_CONFIG) --libs $(DPDK))
$(foreach source,$(DPDK_SOURCES),$(eval flags_$(source) := $(DPDK_CFLAGS)))
flags_pipeline/features.c += -DBUILT_DPDK_VERSION='"$(shell $(PKG_CONFIG) --modversion $(DPDK))"'
endif

# dlopen looks for the module along its caller's run path: beside it in the build, and then where it
# is installed. $(1) leads from the caller to the build. RUNPATH= suits the system's own LIBDIR.
RUNPATH ?= yes
finds_module = $(if $(RUNPATH),-Xlinker -rpath='$$ORIGIN$(1)')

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
flags_pipeline/features.c += -DBUILT_CUDA_ARCHS='"$(CUDA_ARCHS:%=sm_%), PTX from compute_$(firstword $(CUDA_ARCHS))"'
endif

.PHONY: all installable setup demo clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: installable $(EXAMPLES)
installable: $(BUILD)/weir $(BUILD)/libweir.a $(BUILD)/libweir.so $(MODULE)

setup:
	@scripts/install-missing $(PACKAGES) $(if $(filter test,$(MAKECMDGOALS)),$(TEST_PACKAGES))

$(BUILD)/restart.mk: setup
	@mkdir -p $(@D) && touch $@

demo: $(BUILD)/weir
	$< dedup -r traces/sample.pcap -w $(BUILD)/clean.pcap --explain $(BUILD)/removed.tsv
	@head -n 5 $(BUILD)/removed.tsv

clean:
	rm -rf $(BUILD)

# Objects are rebuilt when the settings change, and wait for `setup` when it is a goal.
CHOICES := CC CFLAGS CPPFLAGS LDFLAGS WERROR SANITIZE ARCH OBJCOPY NVCC NVCCFLAGS CUDA_ARCHS DPDK
quote = '$(subst ','\'',$(subst $$,$$$$,$(strip $(1))))'
PRINT_SETTINGS = printf '%s\n' $(foreach name,$(CHOICES),$(call quote,$(name) = $($(name)))) \
	$(call quote,IMPLIED_FLAGS = $(WARNINGS) $(CHECKS) $(TUNING) $(PREPROCESS) $(CUDA_TARGETS))
$(BUILD)/settings.mk: FORCE | $(filter setup,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	@$(PRINT_SETTINGS) | cmp -s - $@ || $(PRINT_SETTINGS) >$@

IS_SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
BRIEFLY = $(if $(V)$(IS_SILENT),,@echo 'compile $<';)
COMPILE_C = $(BRIEFLY) $(CC) -std=c11 -pthread -fPIC -MMD -MP $(PREPROCESS) $(WARNINGS) $(CHECKS) $(TUNING) $(CFLAGS) $(flags_$<)
$(BUILD)/obj/%.c.o: %.c $(BUILD)/settings.mk
	@mkdir -p $(@D)
	$(COMPILE_C) -c $< -o $@

# Without nvcc this example is plain C.
$(BUILD)/obj/examples/search.c.o: examples/search.cu $(BUILD)/settings.mk
	@mkdir -p $(@D)
	$(COMPILE_C) -x c -c $< -o $@

$(BUILD)/obj/%.cu.o: %.cu $(BUILD)/settings.mk
	@mkdir -p $(@D)
	$(BRIEFLY) $(NVCC) -std=c++17 -MMD -MP -Iinclude -I. $(CUDA_TARGETS) --threads 0 $(NVCCFLAGS) \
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
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script=libweir.map $(call finds_module) \
		$(LIBRARY) $(LIBRARIES)

$(BUILD)/$(MODULE_NAME): $(call objects,dpdk/*.c io/live/netdev.c io/live/offload.c pipeline/error.c) dpdk/module.map
	$(LINK) -shared -Wl,-soname,$(MODULE_NAME),--version-script=dpdk/module.map \
		$(filter %.o,$^) $(DPDK_LIBRARIES) -lpcap

$(BUILD)/libweir.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

COMMAND := $(call objects,cli/*.c cli/*/*.c) $(BUILD)/libweir.a
link_command = $(LINKER) -o $(1) $(call finds_module,$(2)) $(COMMAND) -linih -ljansson $(LIBRARIES)
$(BUILD)/weir: $(COMMAND) | $(MODULE)
	$(call link_command,$@)

$(BUILD)/examples/%: $(BUILD)/obj/examples/%.c.o $(BUILD)/libweir.so
	@mkdir -p $(@D)
	$(LINK) $< -L$(BUILD) -lweir -lpcap $(call finds_module,/..) $(HOST_LIBRARIES)

# These have a CUDA runtime of their own beside the library's, as users' programs do.
$(CUDA_EXAMPLES): $(BUILD)/%: $(BUILD)/obj/%.cu.o $(BUILD)/libweir.so
	@mkdir -p $(@D)
	$(LINK) $< -L$(BUILD) -lweir $(call finds_module,/..) $(CUDA_LIBRARIES) -lm

# These programs own EAL.
$(BUILD)/examples/dpdk_% $(BUILD)/tests/dpdk/test_host $(BUILD)/bench-dpdk: \
	private HOST_LIBRARIES = $(DPDK_LIBRARIES) -lrte_net_ring

include mk/test.mk mk/arm64.mk mk/bench.mk mk/lint.mk mk/man.mk mk/install.mk mk/package.mk
# A folder with rules of its own keeps them beside its sources.
include $(wildcard tests/*/*.mk bench/*/*.mk)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

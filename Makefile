# make            the command and the libraries, in build/
# make setup      install the Debian packages that are missing
# make demo       remove the duplicates from a small capture
# make test       run the tests; ONLY=pipeline picks a folder, WEIR_CORPUS=DIR adds captures
# make bench      measure, beside baselines; BENCH="cpu kernel" picks sections
# make bench-dpdk the same for DPDK's in-memory ports; BENCH="one --queues 4" gives its arguments
# make bench-starpu  empty CPU tasks beside StarPU, which needs libstarpu-dev
# make lint       clang-format and clang-tidy
# make install    into PREFIX (/usr/local), with LIBDIR and DESTDIR; `make uninstall` undoes it
#
# NVCC= builds without CUDA, and DPDK= without DPDK.
# SANITIZE=address,undefined or thread, with BUILD=DIR, builds a checked copy.

BUILD ?= build

# `sudo make install` has another PATH and environment, yet should install what `make` built.
ifeq ($(MAKECMDGOALS),install)
$(eval $(file <$(BUILD)/settings.mk))
endif

ARCH ?= $(shell uname -m)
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
OBJCOPY ?= objcopy

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include

VERSION := $(shell sed -n 's/.*define WEIR_VERSION "\(.*\)"/\1/p' include/weir/weir.h)
SONAME := libweir.so.$(firstword $(subst ., ,$(VERSION)))
MODULE_NAME := libweir-dpdk.so.$(VERSION)
MODULE := $(if $(DPDK),$(BUILD)/$(MODULE_NAME))
HEADERS := $(wildcard include/weir/*.h)

PACKAGES := gcc g++ binutils pkgconf libc6-dev libpcap-dev libinih-dev libjansson-dev libcmocka-dev \
	zlib1g-dev libzstd-dev liblz4-dev liblzma-dev libbz2-dev libxxhash-dev
# libdpdk-dev brings every driver, the virtual ones included.
TEST_PACKAGES := tshark zstd lz4 xz-utils bzip2 libdpdk-dev tcpreplay tcpdump ethtool iproute2 iperf3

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
SUPPORT := $(call objects,tests/support/*.c)
TESTS := $(patsubst %.c,$(BUILD)/%,$(call sources,tests/$(or $(ONLY),*)/test_*.c))
TEST_SCRIPTS := $(call sources,tests/$(or $(ONLY),*)/test_*.sh)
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
endif

flags_bench/starpu/tasks.c = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(STARPU)))

# dlopen looks for the module along its caller's run path: beside it in the build, and then where it
# is installed. $(1) leads from the caller to the build.
finds_module = -Wl,-rpath,'$$ORIGIN$(1)'
LIBDIR_FROM_BINDIR := $(shell realpath -ms --relative-to='$(BINDIR)' '$(LIBDIR)')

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

.PHONY: all setup demo test bench bench-dpdk bench-starpu lint install uninstall clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/weir $(BUILD)/libweir.a $(BUILD)/libweir.so $(MODULE) $(EXAMPLES)

setup:
	@scripts/install-missing $(PACKAGES) $(if $(filter test,$(MAKECMDGOALS)),$(TEST_PACKAGES))

$(BUILD)/restart.mk: setup
	@mkdir -p $(@D) && touch $@

demo: $(BUILD)/weir
	$< dedup -r traces/sample.pcap -w $(BUILD)/clean.pcap --explain $(BUILD)/removed.tsv
	@head -n 5 $(BUILD)/removed.tsv

test: all $(TESTS)
	@WEIR=$(BUILD)/weir BUILD=$(BUILD) EXAMPLE_CC='$(CC) $(LINK_CHECKS)' scripts/run-tests $(TESTS) $(TEST_SCRIPTS)

bench: $(BUILD)/weir $(BUILD)/bench
	$(BUILD)/bench $(BUILD)/weir $(BENCH)

bench-dpdk: $(BUILD)/bench-dpdk
	$< $(BENCH)

bench-starpu: $(if $(STARPU),$(BUILD)/bench-starpu)
	$(if $(STARPU),STARPU_HOME=$(BUILD) $<,@echo "This needs StarPU: install libstarpu-dev." >&2; false)

CODE = $(shell find include kernels io pipeline dpdk cli examples tests bench -name '*.[ch]' -o -name '*.cu*')
TIDIED = $(filter %.c %.cu,$(filter-out $(filter-out $(X86_SOURCES) %/no_cuda.c,$(LEFT_OUT)),$(CODE)))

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

# The command is linked again, since only now is it known where the module goes.
install: $(BUILD)/weir $(BUILD)/libweir.a $(BUILD)/$(SONAME) $(MODULE)
	install -d '$(DESTDIR)$(BINDIR)'
	$(call link_command,'$(DESTDIR)$(BINDIR)/weir',/$(LIBDIR_FROM_BINDIR))
	chmod 755 '$(DESTDIR)$(BINDIR)/weir'
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)/weir' $(HEADERS)
	install -D -m 644 $(BUILD)/libweir.a '$(DESTDIR)$(LIBDIR)/libweir.a'
	install -m 644 $(BUILD)/$(SONAME) '$(DESTDIR)$(LIBDIR)/libweir.so.$(VERSION)'
	$(if $(MODULE),install -m 644 $(MODULE) '$(DESTDIR)$(LIBDIR)')
	ln -sf libweir.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libweir.so'
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(call pc_path,$(LIBDIR))|' \
		-e 's|@INCLUDEDIR@|$(call pc_path,$(INCLUDEDIR))|' -e 's|@VERSION@|$(VERSION)|' \
		-e 's|@LIBRARIES@|$(strip $(LIBRARIES))|' weir.pc.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/weir.pc'
	$(REFRESH_LOADER)

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/weir' $(HEADERS:include/%='$(DESTDIR)$(INCLUDEDIR)'/%) \
		$(addprefix '$(DESTDIR)$(LIBDIR)'/,libweir.a libweir.so $(SONAME) libweir.so.$(VERSION) \
			$(MODULE_NAME) pkgconfig/weir.pc)
	[ ! -d '$(DESTDIR)$(INCLUDEDIR)/weir' ] || rmdir --ignore-fail-on-non-empty '$(DESTDIR)$(INCLUDEDIR)/weir'
	$(REFRESH_LOADER)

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

COMPILE_C = $(CC) -std=c11 -pthread -fPIC -MMD -MP $(PREPROCESS) $(WARNINGS) $(CHECKS) $(TUNING) $(CFLAGS) $(flags_$<)
$(BUILD)/obj/%.c.o: %.c $(BUILD)/settings.mk
	@mkdir -p $(@D)
	$(COMPILE_C) -c $< -o $@

# Without nvcc this example is plain C.
$(BUILD)/obj/examples/search.c.o: examples/search.cu $(BUILD)/settings.mk
	@mkdir -p $(@D)
	$(COMPILE_C) -x c -c $< -o $@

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
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script=libweir.map $(call finds_module) \
		$(LIBRARY) $(LIBRARIES)

$(BUILD)/$(MODULE_NAME): $(call objects,dpdk/*.c io/live/netdev.c pipeline/error.c) dpdk/module.map
	$(LINK) -shared -Wl,-soname,$(MODULE_NAME),--version-script=dpdk/module.map \
		$(filter %.o,$^) $(DPDK_LIBRARIES) -lpcap

$(BUILD)/libweir.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

COMMAND := $(call objects,cli/*.c) $(BUILD)/libweir.a
link_command = $(LINKER) -o $(1) $(call finds_module,$(2)) $(COMMAND) -linih -ljansson $(LIBRARIES)
$(BUILD)/weir: $(COMMAND) | $(MODULE)
	$(call link_command,$@)

$(BUILD)/tests/live/test_command_faults: | $(BUILD)/tests/live/faulty_weir
$(BUILD)/tests/live/faulty_weir: $(call objects,tests/live/faulty_weir.c) $(COMMAND)
	@mkdir -p $(@D)
	$(call link_command,$@ $< -Xlinker --wrap=weir_engine_device_use)

$(BUILD)/examples/%: $(BUILD)/obj/examples/%.c.o $(BUILD)/libweir.so
	@mkdir -p $(@D)
	$(LINK) $< -L$(BUILD) -lweir -lpcap $(call finds_module,/..) $(HOST_LIBRARIES)

# These have a CUDA runtime of their own beside the library's, as users' programs do.
$(CUDA_EXAMPLES): $(BUILD)/%: $(BUILD)/obj/%.cu.o $(BUILD)/libweir.so
	@mkdir -p $(@D)
	$(LINK) $< -L$(BUILD) -lweir $(call finds_module,/..) $(CUDA_LIBRARIES) -lm

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.c.o $(SUPPORT) $(BUILD)/obj/internal.a | $(MODULE)
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(call finds_module,/../..) -lcmocka -ljansson \
		$(LIBRARIES) $(HOST_LIBRARIES)

# A folder's tests share its support*.c and its CUDA code.
folder_objects = $(call objects,$(addprefix $(dir $(1:$(BUILD)/%=%)),support*.c cuda_*.c *.cu))
$(foreach test,$(TESTS),$(eval $(test): $(call folder_objects,$(test))))
$(BUILD)/tests/dpdk/test_eal $(BUILD)/tests/dpdk/test_host: $(call objects,dpdk/eal_arguments.c)
$(BUILD)/tests/dpdk/test_nic_sizes: $(call objects,dpdk/port_sizes.c)

# These programs own EAL.
$(BUILD)/examples/dpdk_% $(BUILD)/tests/dpdk/test_host $(BUILD)/bench-dpdk: \
	private HOST_LIBRARIES = $(DPDK_LIBRARIES) -lrte_net_ring

$(BUILD)/bench: $(call objects,bench/*.c bench/*.cu bench/breadth/*.c bench/calls/*.c tests/tasks/support_fake.c) \
		$(BUILD)/obj/internal.a
	$(LINK) $^ -ljansson $(LIBRARIES)

$(BUILD)/bench-dpdk: $(call objects,bench/dpdk/*.c bench/dpdk/*.cu bench/bench.c dpdk/eal_arguments.c) \
		$(BUILD)/obj/internal.a | $(MODULE)
	$(LINK) $^ $(call finds_module) $(LIBRARIES) $(HOST_LIBRARIES)

$(BUILD)/bench-starpu: $(call objects,bench/starpu/*.c bench/empty_tasks.c bench/tasks_setup.c bench/bench.c) \
		$(BUILD)/obj/internal.a
	$(LINK) $^ $(LIBRARIES) $(shell $(PKG_CONFIG) --libs $(STARPU))

# A folder with rules of its own keeps them beside its sources.
include $(wildcard tests/*/*.mk bench/*/*.mk)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

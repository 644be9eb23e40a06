# make            the command and the libraries, in build/
# make setup      install the Debian packages that are missing
# make demo       fingerprint a small capture
# make test       run the tests; ONLY=pipeline picks a folder, WEIR_CORPUS=DIR adds captures
# make bench      measure, beside baselines; BENCH="cpu kernel" picks sections
# make lint       clang-format and clang-tidy
#
# NVCC= builds without CUDA. SANITIZE=address,undefined or thread, with BUILD=DIR, builds a checked copy.

BUILD ?= build
ARCH ?= $(shell uname -m)
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard $(CUDA_HOME)/bin/nvcc /usr/local/cuda/bin/nvcc))
CFLAGS ?= -O2 -g
SONAME := libweir.so.0

PACKAGES := gcc libc6-dev libpcap-dev libinih-dev libjansson-dev libcmocka-dev \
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

LIBRARY := $(call objects,kernels/*/*.c kernels/*/*.cu io/*.c pipeline/*.c pipeline/*/*.c)
SUPPORT := $(call objects,tests/support/*.c)
TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/$(or $(ONLY),*)/test_*.c))
EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))

# Only these files get vector flags, so that the rest runs on any processor.
flags_kernels/rabin/avx2.c := -mavx2 -mpclmul -mbmi -mbmi2 -mpopcnt
flags_kernels/rabin/avx2_wide.c := $(flags_kernels/rabin/avx2.c) -mvpclmulqdq
flags_kernels/rabin/avx512.c := $(flags_kernels/rabin/avx2_wide.c) -mavx512f -mavx512bw -mavx512vl -mgfni

ifneq ($(NVCC),)
CUDA_ROOT := $(abspath $(dir $(realpath $(shell command -v $(NVCC))))..)
# Machine code for each generation that this nvcc knows, and PTX for those to come.
CUDA_ARCHS ?= $(filter 75 80 90 100 120,$(subst sm_,,$(shell $(NVCC) --list-gpu-code)))
NVCCFLAGS ?= -O3 -lineinfo
CUDA_TARGETS := $(foreach a,$(CUDA_ARCHS),-gencode arch=compute_$(a),code=sm_$(a)) \
	-gencode arch=compute_$(firstword $(CUDA_ARCHS)),code=compute_$(firstword $(CUDA_ARCHS))
CUDA_CPPFLAGS := -DWEIR_WITH_CUDA $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_ROOT)/include))
CUDA_LIBRARIES := -L$(CUDA_ROOT)/lib64 -lcudart_static -lstdc++ -ldl -lrt
PACKAGES += g++
endif

.PHONY: all setup demo test bench lint clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/weir $(BUILD)/libweir.a $(BUILD)/libweir.so $(EXAMPLES)

setup:
	@scripts/install-missing $(PACKAGES) $(if $(filter test,$(MAKECMDGOALS)),tshark)

demo: $(BUILD)/weir
	$< fingerprint -r traces/sample.pcap -w $(BUILD)/sample.tsv
	@head -n 5 $(BUILD)/sample.tsv

test: all $(TESTS)
	@WEIR=$(BUILD)/weir scripts/run-tests $(TESTS)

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

clean:
	rm -rf $(BUILD)

# Objects are rebuilt when the settings change, and wait for `setup` when it is a goal.
SETTINGS = $(CC) $(CFLAGS) $(WARNINGS) $(CHECKS) $(PREPROCESS) $(LDFLAGS) $(NVCCFLAGS) $(CUDA_TARGETS)
$(BUILD)/settings: FORCE | $(filter setup,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	@echo '$(SETTINGS)' | cmp -s - $@ || echo '$(SETTINGS)' >$@

$(BUILD)/obj/%.c.o: %.c $(BUILD)/settings
	@mkdir -p $(@D)
	$(CC) -std=c11 -pthread -fPIC -MMD -MP $(PREPROCESS) $(WARNINGS) $(CHECKS) $(CFLAGS) $(flags_$<) -c $< -o $@

$(BUILD)/obj/%.cu.o: %.cu $(BUILD)/settings
	@mkdir -p $(@D)
	$(NVCC) -std=c++17 -MMD -MP -Iinclude -I. $(CUDA_TARGETS) --threads 0 $(NVCCFLAGS) \
		-Xcompiler -fPIC,-Wall,-Wextra $(if $(WERROR),-Werror all-warnings) -c $< -o $@

$(BUILD)/libweir.a: $(LIBRARY)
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
	$(LINK) $< -L$(BUILD) -lweir -Wl,-rpath,'$$ORIGIN/..'

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.c.o $(SUPPORT) $(BUILD)/libweir.a
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -ljansson $(LIBRARIES)

$(BUILD)/bench: $(call objects,bench/*.c bench/*.cu) $(BUILD)/libweir.a
	$(LINK) $^ -ljansson $(LIBRARIES)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

# Checks the source. `make tidy/FILE` takes one file.
.PHONY: lint

CODE = $(shell find include kernels io pipeline dpdk cli tools examples tests bench -name '*.[ch]' -o -name '*.cu*')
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

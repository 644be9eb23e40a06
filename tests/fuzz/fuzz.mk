# make fuzz    a short, seeded pass of each target in tests/fuzz, under ASan and UBSan
#
# FUZZ="stream link" picks targets. FUZZ_SECONDS=600 runs each for so long, with a seed of its own,
# and keeps its corpus in $(BUILD)/fuzz/corpus. An input that fails is saved in $(BUILD)/fuzz, and
# the target runs it again when given its name. This needs clang-14 and libclang-rt-14-dev.

FUZZ ?= headers link stream capture
FUZZ_CC ?= clang-14

fuzz_runs_headers := 200000
fuzz_runs_link := 1000
fuzz_runs_stream := 1000
fuzz_runs_capture := 1000
fuzz_length_headers := 3000
fuzz_length_link := 400
fuzz_length_stream := 2000
fuzz_length_capture := 6000

.PHONY: fuzz
fuzz:
	@$(MAKE) BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' NVCC= DPDK= CFLAGS= SANITIZE= WARNINGS= FUZZING=1 \
		$(FUZZ:%=fuzz/%)

ifneq ($(FUZZING),)
# Only the code under test is watched. The rest builds quickly, and its threads would blur coverage.
FUZZED := $(wildcard io/*.c pipeline/link/*.c pipeline/match/decode*.c) pipeline/match/host_ring.c \
	kernels/dedup/cpu.c tests/fuzz/fuzz_headers.c
FUZZ_CHECKS := -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
$(foreach source,$(FUZZED),$(eval flags_$(source) += -O1 -gline-tables-only $(FUZZ_CHECKS) $(FUZZ_CFLAGS)))
# These do enough of the work to need the optimiser.
FUZZ_HELPERS := $(wildcard tests/fuzz/*.c) tests/support/reference_decoder.c tests/support/check.c $(X86_SOURCES)
$(foreach source,$(FUZZ_HELPERS),$(eval flags_$(source) += -O1 -gline-tables-only))

$(BUILD)/obj/support.a: $(SUPPORT) $(call objects,tests/fuzz/target.c tests/fuzz/random_frames.c)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.c.o $(BUILD)/obj/support.a $(BUILD)/obj/internal.a
	$(LINK) $(FUZZ_CHECKS) $(FUZZ_CFLAGS) $(filter %.o,$^) $(filter %.a,$^) -lcmocka $(LIBRARIES)

$(BUILD)/fuzz_capture: $(call objects,tests/fuzz/capture_seeds.c)

# The sanitizers of clang 14 cannot always start under the address randomisation of newer kernels.
fuzz/%: corpus = $(BUILD)/$(if $(FUZZ_SECONDS),corpus,seeded)/$*
fuzz/%: $(BUILD)/fuzz_% FORCE
	@$(if $(FUZZ_SECONDS),,rm -rf $(corpus);) mkdir -p $(corpus)
	@WEIR_FUZZ_CORPUS=$(corpus) setarch -R $< $(corpus) -artifact_prefix=$(BUILD)/$*- \
		-max_len=$(fuzz_length_$*) -timeout=60 \
		$(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS) -entropic_scale_per_exec_time=1, \
			-seed=1 -runs=$(fuzz_runs_$*) -reload=0) \
		>$(BUILD)/$*.log 2>&1 || { tail -n 60 $(BUILD)/$*.log; false; }
	@echo "fuzz $*: $$(tail -n 1 $(BUILD)/$*.log)"
endif

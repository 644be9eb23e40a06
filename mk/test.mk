# Builds and runs the tests.
.PHONY: test

# libdpdk-dev brings every driver, the virtual ones included.
TEST_PACKAGES := tshark zstd lz4 xz-utils bzip2 libdpdk-dev tcpreplay tcpdump ethtool iproute2 iperf3 \
	mandoc

# A word of ONLY is a folder, or a program such as live/test_source.
TEST_NAMES := $(foreach name,$(or $(ONLY),*),tests/$(name)$(if $(findstring /,$(name)),,/test_*))
SUPPORT := $(call objects,tests/support/*.c)
TESTS := $(patsubst %.c,$(BUILD)/%,$(call sources,$(TEST_NAMES:=.c)))
TEST_SCRIPTS := $(call sources,$(TEST_NAMES:=.sh))

# EMULATOR is the command that runs a program built for another machine. The programs that tests
# start then get a script that calls it.
RUNNABLE := $(if $(EMULATOR),.emulated)
TESTED_WEIR := $(BUILD)/weir$(RUNNABLE)

test: all $(TESTS) $(TESTED_WEIR)
	@WEIR=$(TESTED_WEIR) BUILD=$(BUILD) EMULATOR='$(EMULATOR)' EXAMPLE_CC='$(CC) $(LINK_CHECKS)' \
		scripts/run-tests $(TESTS) $(TEST_SCRIPTS)

$(BUILD)/%.emulated: $(BUILD)/% FORCE
	printf '#!/bin/sh\nexec %s "$$@"\n' '$(EMULATOR) $(abspath $<)' >$@
	chmod +x $@

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.c.o $(SUPPORT) $(BUILD)/obj/internal.a | $(MODULE)
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(call finds_module,/../..) -lcmocka -ljansson \
		$(LIBRARIES) $(HOST_LIBRARIES)

# A folder's tests share its support*.c and its CUDA code.
folder_objects = $(call objects,$(addprefix $(dir $(1:$(BUILD)/%=%)),support*.c cuda_*.c *.cu))
$(foreach test,$(TESTS),$(eval $(test): $(call folder_objects,$(test))))
$(BUILD)/tests/dpdk/test_eal $(BUILD)/tests/dpdk/test_host: $(call objects,dpdk/eal_arguments.c)
$(BUILD)/tests/dpdk/test_nic_sizes: $(call objects,dpdk/port_sizes.c)

$(BUILD)/tests/live/test_command_faults: | $(BUILD)/tests/live/faulty_weir$(RUNNABLE)
$(BUILD)/tests/live/faulty_weir: $(call objects,tests/live/faulty_weir.c) $(COMMAND)
	@mkdir -p $(@D)
	$(call link_command,$@ $< -Xlinker --wrap=weir_engine_device_use)

# Builds and runs the benchmarks.
.PHONY: bench bench-dpdk bench-starpu

bench: $(BUILD)/weir $(BUILD)/bench
	$(BUILD)/bench $(BUILD)/weir $(BENCH)

bench-dpdk: $(BUILD)/bench-dpdk
	$< $(BENCH)

bench-starpu: $(if $(STARPU),$(BUILD)/bench-starpu)
	$(if $(STARPU),STARPU_HOME=$(BUILD) $<,@echo "This needs StarPU: install libstarpu-dev." >&2; false)

$(BUILD)/bench: $(call objects,bench/*.c bench/*.cu bench/breadth/*.c bench/calls/*.c tests/tasks/support_fake.c) \
		$(BUILD)/obj/internal.a
	$(LINK) $^ -ljansson $(LIBRARIES)

$(BUILD)/bench-dpdk: $(call objects,bench/dpdk/*.c bench/dpdk/*.cu bench/bench.c dpdk/eal_arguments.c) \
		$(BUILD)/obj/internal.a | $(MODULE)
	$(LINK) $^ $(call finds_module) $(LIBRARIES) $(HOST_LIBRARIES)

$(BUILD)/bench-starpu: $(call objects,bench/starpu/*.c bench/empty_tasks.c bench/tasks_setup.c bench/bench.c) \
		$(BUILD)/obj/internal.a
	$(LINK) $^ $(LIBRARIES) $(shell $(PKG_CONFIG) --libs $(STARPU))

flags_bench/starpu/tasks.c = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(STARPU)))

# Each function that has a wrapper in these programs is wrapped. Archives take the place of the
# shared libraries, so that the allocations inside them are wrapped too.
$(BUILD)/tests/faults/test_%: $(BUILD)/obj/tests/faults/test_%.c.o $(SUPPORT) $(BUILD)/obj/internal.a
	@mkdir -p $(@D)
	$(LINK) $$(nm $(filter %.o,$^) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p') $(filter %.o,$^) \
		$(filter %.a,$^) $(foreach name,z zstd lz4 lzma bz2 xxhash jansson inih,-l:lib$(name).a) -lcmocka $(LIBRARIES)

# The command's own names may clash with the library's internal ones.
$(BUILD)/obj/tests/faults/command.o: $(filter %.o,$(COMMAND))
	@mkdir -p $(@D)
	$(CC) -r -nostdlib $^ -o $@
	$(OBJCOPY) --keep-global-symbol=main $@

$(BUILD)/tests/faults/test_command: $(BUILD)/obj/tests/faults/command.o
$(BUILD)/tests/faults/test_tasks: $(call objects,tests/tasks/support_fake.c)

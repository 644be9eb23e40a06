# Makes the man pages and the bash completion from their templates and the option table. `install`
# fills in the paths and the date.
CC_FOR_BUILD ?= cc

MAN_PAGES := $(patsubst %.in,$(BUILD)/%,$(wildcard man/*.in))
COMPLETION := $(BUILD)/completion.bash
DESCRIBE := $(BUILD)/describe

installable: $(MAN_PAGES) $(COMPLETION)

$(DESCRIBE): tools/describe.c $(wildcard $(addprefix cli/,option_table.[ch] commands.[ch] values.[ch])) \
		$(BUILD)/settings.mk
	$(CC_FOR_BUILD) -std=c11 -D_GNU_SOURCE -Iinclude -I. $(WARNINGS) $(filter %.c,$^) -o $@

$(BUILD)/man/%: man/%.in $(DESCRIBE)
	@mkdir -p $(@D)
	$(DESCRIBE) $(patsubst weir-%.1,%,$(filter weir-%,$*)) <$< >$@

$(COMPLETION): cli/completion.bash.in $(DESCRIBE)
	$(DESCRIBE) <$< >$@

# Installs and uninstalls.
.PHONY: install uninstall

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/weir

HEADERS := $(wildcard include/weir/*.h)
# These keep their places under DOCDIR, so that the manual's links and commands work there.
DOCUMENTS := README.md CHANGELOG.md LICENSE traces/sample.pcap $(wildcard docs/*.* examples/*.* configs/*.*)
DOCUMENT_FOLDERS := $(filter-out ./,$(sort $(dir $(DOCUMENTS))))
COMPLETION_PATH = $(DATADIR)/bash-completion/completions/weir
man_path = $(MANDIR)/man$(subst .,,$(suffix $(1)))/$(notdir $(1))
relative_path = $(shell realpath -ms --relative-to='$(1)' '$(2)')

# Paths under the prefix are given relative to it, so that pkg-config can move them.
pc_path = $(patsubst $(PREFIX)/%,$${prefix}/%,$(1))
FILL = sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(call pc_path,$(LIBDIR))|' \
	-e 's|@INCLUDEDIR@|$(call pc_path,$(INCLUDEDIR))|' -e 's|@LIBRARIES@|$(strip $(LIBRARIES))|' \
	-e 's|@DOCDIR@|$(DOCDIR)|' -e 's|@HEADERDIR@|$(INCLUDEDIR)/weir|' -e 's|@VERSION@|$(VERSION)|' \
	-e 's|@DATE@|$(shell date -u -d @$(SOURCE_DATE_EPOCH) +%F)|'
define install_filled
$(FILL) $(1) | install -D -m 644 /dev/stdin '$(DESTDIR)$(2)'

endef

# The loader finds new libraries through its cache.
REFRESH_LOADER = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || PATH="$$PATH:/sbin" ldconfig)

# The command is linked again, since only now is it known where the module goes.
install: installable
	install -d '$(DESTDIR)$(BINDIR)' '$(DESTDIR)$(DOCDIR)/include'
	$(call link_command,'$(DESTDIR)$(BINDIR)/weir',/$(call relative_path,$(BINDIR),$(LIBDIR)))
	chmod 755 '$(DESTDIR)$(BINDIR)/weir'
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)/weir' $(HEADERS)
	install -D -m 644 $(BUILD)/libweir.a '$(DESTDIR)$(LIBDIR)/libweir.a'
	install -m 644 $(BUILD)/$(SONAME) '$(DESTDIR)$(LIBDIR)/libweir.so.$(VERSION)'
	$(if $(MODULE),install -m 644 $(MODULE) '$(DESTDIR)$(LIBDIR)')
	ln -sf libweir.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libweir.so'
	@$(call install_filled,weir.pc.in,$(LIBDIR)/pkgconfig/weir.pc)
	@$(foreach page,$(MAN_PAGES),$(call install_filled,$(page),$(call man_path,$(page))))
	install -D -m 644 $(COMPLETION) '$(DESTDIR)$(COMPLETION_PATH)'
	for file in $(DOCUMENTS); do install -D -m 644 $$file '$(DESTDIR)$(DOCDIR)'/$$file || exit; done
	ln -sfT '$(call relative_path,$(DOCDIR)/include,$(INCLUDEDIR)/weir)' '$(DESTDIR)$(DOCDIR)/include/weir'
	$(REFRESH_LOADER)

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/weir' $(HEADERS:include/%='$(DESTDIR)$(INCLUDEDIR)'/%) \
		$(addprefix '$(DESTDIR)$(LIBDIR)'/,libweir.a libweir.so $(SONAME) libweir.so.$(VERSION) \
			$(MODULE_NAME) pkgconfig/weir.pc) \
		$(foreach page,$(MAN_PAGES),'$(DESTDIR)$(call man_path,$(page))') '$(DESTDIR)$(COMPLETION_PATH)' \
		$(addprefix '$(DESTDIR)$(DOCDIR)'/,$(DOCUMENTS) include/weir)
	for folder in '$(DESTDIR)$(INCLUDEDIR)/weir' $(addprefix '$(DESTDIR)$(DOCDIR)'/,$(DOCUMENT_FOLDERS) include '') ; do \
		[ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done
	$(REFRESH_LOADER)

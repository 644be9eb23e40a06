# Installs and uninstalls.
.PHONY: install uninstall

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include

HEADERS := $(wildcard include/weir/*.h)
LIBDIR_FROM_BINDIR = $(shell realpath -ms --relative-to='$(BINDIR)' '$(LIBDIR)')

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

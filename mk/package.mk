# Makes the source archive, and from that the Debian packages.
.PHONY: dist deb dist-tools

ARCHIVE := $(BUILD)/weir-$(VERSION).tar.gz
DEB_TREE := $(BUILD)/deb/weir-$(VERSION)

# A checkout gives the files that git tracks. An unpacked archive gives these, and so not the
# captures that its user may have left beside them.
SHIPPED := .ci .clang-* .gitignore LICENSE Makefile *.md *.in *.map \
	bench cli configs debian docs dpdk examples include io kernels man mk pipeline scripts tests tools traces
LIST_SOURCES := { [ -e .git ] && git ls-files -z 2>/dev/null || find $(SHIPPED) ! -type d -print0; }

dist-tools:
	@$(if $(wildcard .git),command -v git >/dev/null || scripts/install-missing git,:)

# The bytes depend only on the files' contents and the date.
dist: dist-tools
	@mkdir -p $(BUILD)
	$(LIST_SOURCES) >$(BUILD)/dist-files
	LC_ALL=C sort -z $(BUILD)/dist-files | tar --create --file=$(ARCHIVE) --null --files-from=- \
		--transform='s|^|weir-$(VERSION)/|S' --format=ustar --mtime=@$(SOURCE_DATE_EPOCH) \
		--owner=0 --group=0 --numeric-owner --mode=a=rX,u+w --hard-dereference --use-compress-program='gzip -9n'

# Debian's tools work in the source tree and write beside it, so they get a copy. Their make gets this
# one's choice of CUDA and DPDK, and Debian's own flags.
deb: dist
	@scripts/install-missing $(PACKAGES) build-essential debhelper
	rm -rf $(dir $(DEB_TREE)) && mkdir -p $(DEB_TREE)
	tar -xf $(ARCHIVE) -C $(DEB_TREE) --strip-components=1 --no-same-owner
	cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u WERROR -u SANITIZE \
		NVCC='$(NVCC)' CUDA_ARCHS='$(CUDA_ARCHS)' DEB_BUILD_OPTIONS="noautodbgsym terse $$DEB_BUILD_OPTIONS" \
		dpkg-buildpackage --build=binary --no-sign $(if $(DPDK),,--build-profiles=pkg.weir.nodpdk)
	rm -f $(BUILD)/weir*.deb && mv $(DEB_TREE)/../*.deb $(BUILD)
	@ls $(BUILD)/weir*.deb

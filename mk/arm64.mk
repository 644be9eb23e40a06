# Cross-compiles for arm64, and runs the tests under qemu-user. The arm64 libraries are unpacked in
# the build folder, so the machine needs no second dpkg architecture and no binfmt handler.
.PHONY: test-arm64

ARM64_ROOT := $(abspath $(BUILD))/arm64-root

test-arm64: | $(ARM64_ROOT)
	@scripts/install-missing gcc libc6-dev gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	$(MAKE) BUILD=$(BUILD)/arm64 NVCC= DPDK= CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' \
		EMULATOR='qemu-aarch64 -cpu cortex-a72 -L $(ARM64_ROOT)' test

$(ARM64_ROOT):
	scripts/unpack-packages arm64 $@ $(LIBRARY_PACKAGES)

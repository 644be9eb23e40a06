/* Compressed inputs for tests, made by the formats' own libraries. */
#ifndef TESTS_SUPPORT_COMPRESS_H
#define TESTS_SUPPORT_COMPRESS_H

#include "tests/support/check.h"

/* One member of "gzip", "zstd", "lz4", "xz" or "bzip2", with a checksum. Free its `data`. */
struct bytes compress_as(const char *codec, const void *data, size_t size);

#endif

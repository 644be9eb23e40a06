/* Fingerprint settings from across their whole range. */
#ifndef TESTS_SUPPORT_SETTINGS_H
#define TESTS_SUPPORT_SETTINGS_H

#include "kernels/rabin/rabin.h"

/* Successive rounds go through every window and every degree. */
struct rabin_settings random_settings(uint64_t *seed, uint32_t round);

#endif

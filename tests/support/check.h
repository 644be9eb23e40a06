/* What every test needs: cmocka, seeded random numbers, scratch files and the corpus. */
#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <weir/engine.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Fails with the library's own message. */
#define assert_ok(call, error) check_ok((call), (error), __FILE__, __LINE__)
void check_ok(weir_status status, const weir_error *error, const char *file, int line);

#define assert_contains(text, part) check_contains((text), (part), __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

/* The CPU redoes the work of a GPU that fails, so right results alone would hide that. */
void assert_no_fault(const weir_engine *engine);

/* Skips the test, and says why. */
void skip_because(const char *reason);

uint64_t random_next(uint64_t *seed);
/* From `low` to `high`, both included. */
uint32_t random_between(uint64_t *seed, uint32_t low, uint32_t high);
void random_fill(uint64_t *seed, uint8_t *bytes, size_t size);

/* A growing byte string, always followed by a zero byte. Start from {0}; free `data`. */
struct bytes {
    uint8_t *data;
    size_t size, capacity;
};
void bytes_append(struct bytes *bytes, const void *more, size_t size);

struct path {
    char text[512];
};

/* A name in a folder that is removed when the program ends. */
struct path scratch_path(const char *name);
/* Writes the scratch file `name`. */
struct path scratch_file(const char *name, const void *data, size_t size);
struct bytes read_file(const char *path);

/* A row of captures/MANIFEST.tsv in the folder that WEIR_CORPUS names. */
struct corpus_capture {
    struct path path;
    uint64_t packets, frame_fingerprints, frame_fingerprints_xor;
    bool libpcap_reads_whole;
};

/* A file among the corpus's cases. It skips the test if there is no corpus. */
struct path case_path(const char *folder, const char *name);

/* Visits every capture, or skips the test if there is no corpus. */
void for_each_capture(void (*visit)(const struct corpus_capture *capture, void *context),
                      void *context);

#endif

#include "tests/support/check.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void check_ok(weir_status status, const weir_error *error, const char *file, int line)
{
    if (status == WEIR_OK)
        return;
    print_error("unexpected failure: %s\n", error->message);
    _fail(file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    print_error("\"%s\" is not in \"%s\"\n", part, text);
    _fail(file, line);
}

void assert_no_fault(const weir_engine *engine)
{
    weir_device_use use;
    for (size_t i = 0; engine && weir_engine_device_use(engine, i, &use); i++)
        if (use.fault)
            fail_msg("%s was given up: %s", use.name, use.fault);
}

void skip_because(const char *reason)
{
    print_message("skipped: %s\n", reason);
    skip();
}

uint64_t random_next(uint64_t *seed)
{
    return (uint64_t)(uint32_t)jrand48((unsigned short *)seed) << 32 |
           (uint32_t)jrand48((unsigned short *)seed);
}

uint32_t random_between(uint64_t *seed, uint32_t low, uint32_t high)
{
    return low + (uint32_t)((random_next(seed) >> 16) % ((uint64_t)high - low + 1));
}

void random_fill(uint64_t *seed, uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = random_next(seed);
        memcpy(bytes + at, &word, size - at < 8 ? size - at : 8);
    }
}

void bytes_append(struct bytes *bytes, const void *more, size_t size)
{
    if (bytes->size + size >= bytes->capacity) {
        bytes->capacity = 2 * (bytes->size + size) + 1;
        uint8_t *grown = realloc(bytes->data, bytes->capacity);
        if (!grown)
            abort();
        bytes->data = grown;
    }
    if (size > 0)
        memcpy(bytes->data + bytes->size, more, size);
    bytes->size += size;
    bytes->data[bytes->size] = 0;
}

static char scratch_folder[] = P_tmpdir "/weir-test-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_scratch_folder(void)
{
    nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

struct path scratch_path(const char *name)
{
    static bool made;
    if (!made) {
        assert_non_null(mkdtemp(scratch_folder));
        atexit(remove_scratch_folder);
        made = true;
    }
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", scratch_folder, name);
    return path;
}

struct path scratch_file(const char *name, const void *data, size_t size)
{
    struct path path = scratch_path(name);
    FILE *file = fopen(path.text, "wb");
    assert_non_null(file);
    if (size > 0)
        assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return path;
}

struct bytes read_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    struct bytes content = {0};
    uint8_t piece[1 << 16];
    size_t size = 0;
    do {
        size = fread(piece, 1, sizeof piece, file);
        bytes_append(&content, piece, size);
    } while (size == sizeof piece);
    fclose(file);
    return content;
}

static const char *corpus_or_skip(void)
{
    const char *corpus = getenv("WEIR_CORPUS");
    if (!corpus || !*corpus)
        skip_because("WEIR_CORPUS is not set");
    return corpus;
}

struct path case_path(const char *folder, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/cases/%s/%s", corpus_or_skip(), folder, name);
    return path;
}

void for_each_capture(void (*visit)(const struct corpus_capture *capture, void *context),
                      void *context)
{
    const char *corpus = corpus_or_skip();
    struct corpus_capture capture;
    snprintf(capture.path.text, sizeof capture.path.text, "%s/captures/MANIFEST.tsv", corpus);
    struct bytes manifest = read_file(capture.path.text);

    char *rest = (char *)manifest.data;
    size_t visited = 0;
    strsep(&rest, "\n");
    for (char *row; (row = strsep(&rest, "\n")) && *row; visited++) {
        snprintf(capture.path.text, sizeof capture.path.text, "%s/captures/%s", corpus,
                 strsep(&row, "\t"));
        capture.packets = strtoull(strsep(&row, "\t"), NULL, 10);
        capture.frame_fingerprints = strtoull(strsep(&row, "\t"), NULL, 10);
        capture.frame_fingerprints_xor = strtoull(strsep(&row, "\t"), NULL, 16);
        capture.libpcap_reads_whole = strcmp(strsep(&row, "\t"), "yes") == 0;
        visit(&capture, context);
    }
    assert_true(visited > 0);
    free(manifest.data);
}

/* Every release must read these files, so never change or remove one. Each one's content is rebuilt
 * here from a recipe. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/coding.h"

/* Bytes from the seed, or with a distance a copy of earlier ones. */
struct step {
    uint32_t length, distance;
};

struct golden {
    const char *name;
    struct step steps[12];
};

static const struct golden goldens[] = {
    {"empty", {{0, 0}}},
    {"literals", {{1000, 0}}},
    /* Three frames, with matches that overlap themselves and that reach into earlier frames. */
    {"matches",
     {{700, 0},
      {300, 1},
      {300, 0},
      {600, 1250},
      {401, 0},
      {400000, 401},
      {700, 402301},
      {150000, 1101},
      {50, 0}}},
    /* What the format allows but the encoder does not give: a frame to every few steps, a reach of
     * 100 that is used in full, a match of one byte, and a varint that is longer than it need be.
     */
    {"small-frames",
     {{1, 0}, {99, 0}, {40, 100}, {1, 7}, {30, 3}, {5, 0}, {200, 100}, {20, 1}, {9, 0}}},
};

/* The generator is this file's own, since it too can never change. */
static struct bytes content_of(const struct golden *golden)
{
    struct bytes content = {0};
    uint64_t seed = 1;
    for (const struct step *step = golden->steps; step->length > 0; step++)
        for (uint32_t i = 0; i < step->length; i++) {
            seed = seed * UINT64_C(6364136223846793005) + 1;
            const uint8_t byte = step->distance > 0 && step->distance <= content.size
                                     ? content.data[content.size - step->distance]
                                     : (uint8_t)(seed >> 56);
            bytes_append(&content, &byte, 1);
        }
    return content;
}

static void expect_file_decodes(const char *name, struct bytes content)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "tests/codec/golden/%s.weir", name);
    struct bytes stream = read_file(path.text);
    weir_engine *engine = cpu_engine(3, 0x10000);
    expect_decodes(engine, IN_FILE, stream, content);
    expect_decodes(engine, IN_PIPE, stream, content);
    weir_engine_destroy(engine);
    free(stream.data);
}

static void golden_files_decode(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(goldens); i++) {
        struct bytes content = content_of(&goldens[i]);
        expect_file_decodes(goldens[i].name, content);
        free(content.data);
    }
}

/* Each line of the example starts with bytes in hex, which two spaces end. */
static struct bytes example_in(char *page)
{
    struct bytes stream = {0};
    char *rest = strstr(page, "```hex\n");
    assert_non_null(rest);
    strsep(&rest, "\n");
    for (char *at; (at = strsep(&rest, "\n")) && *at != '`';)
        while (*at && strncmp(at, "  ", 2) != 0) {
            const char *number = at;
            bytes_append(&stream, &(uint8_t){(uint8_t)strtoul(number, &at, 16)}, 1);
            assert_true(at > number);
        }
    return stream;
}

static void the_example_in_the_specification_decodes(void **state)
{
    (void)state;
    static uint8_t text[] = "weir weir weir weir, a weir weir!";
    struct bytes page = read_file("docs/encoded-format.md");
    assert_contains((char *)page.data, (char *)text);
    struct bytes stream = example_in((char *)page.data);
    weir_engine *engine = cpu_engine(1, 0x10000);
    expect_decodes(engine, IN_FILE, stream, (struct bytes){text, sizeof text - 1, 0});
    weir_engine_destroy(engine);
    free(stream.data);
    free(page.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(golden_files_decode),
        cmocka_unit_test(the_example_in_the_specification_decodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

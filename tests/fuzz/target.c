/* libFuzzer's entry points. With WEIR_FUZZ_CORPUS=FOLDER, the seeds are first written there. */
#include "tests/fuzz/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *corpus;

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    setenv("CMOCKA_TEST_ABORT", "1", true);
    corpus = getenv("WEIR_FUZZ_CORPUS");
    if (corpus)
        make_seeds(&(uint64_t){1});
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_input((struct draw){data, size});
    return 0;
}

void add_seed(const void *choices, size_t choices_size, const void *bytes, size_t size)
{
    static unsigned count;
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/seed-%u", corpus, count++);
    FILE *file = fopen(path.text, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(choices, 1, choices_size, file), choices_size);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

struct draw draw_bytes(struct draw *input, size_t size)
{
    const struct draw drawn = {input->data, MIN(size, input->size)};
    input->data += drawn.size;
    input->size -= drawn.size;
    return drawn;
}

void draw_into(struct draw *input, void *value, size_t size)
{
    const struct draw drawn = draw_bytes(input, size);
    memcpy(memset(value, 0, size), drawn.data, drawn.size);
}

uint32_t draw_number(struct draw *input, size_t size)
{
    uint32_t number = 0;
    draw_into(input, &number, size);
    return number;
}

uint8_t *exact_copy(const void *bytes, size_t size)
{
    uint8_t *copy = malloc(size); // NOLINT(clang-analyzer-optin.portability.UnixAPI): 0 is meant
    assert_non_null(copy);
    return memcpy(copy, bytes, size);
}

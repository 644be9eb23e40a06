#include "bench/anchor_inputs.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/encoding.h"
#include "io/input.h"
#include "kernels/packet/payload.h"

static void append(struct held_bytes *held, const uint8_t *bytes, size_t size)
{
    if (held->size + size > held->capacity) {
        struct held_bytes grown = held_bytes_create(2 * (held->size + size));
        grown.size = held->size;
        memcpy(grown.bytes, held->bytes, held->size);
        held_bytes_free(held);
        *held = grown;
    }
    memcpy(held->bytes + held->size, bytes, size);
    held->size += size;
}

static void append_file(struct held_bytes *held, const char *path)
{
    weir_error error;
    struct input *input;
    require_ok(input_open(&input, path, &error), &error);
    for (struct input_read read = {0}; !read.ended;) {
        uint8_t bytes[1 << 16];
        require_ok(input_read_fully(input, held->size, bytes, sizeof bytes, &read, &error), &error);
        append(held, bytes, read.size);
    }
    input_close(input);
}

static weir_status append_batch(void *held, const weir_results *results, const void *rendered,
                                size_t rendered_size, weir_error *error)
{
    (void)rendered, (void)rendered_size, (void)error;
    const weir_packets *packets = results->packets;
    for (uint32_t i = 0; i < packets->count; i++) {
        const uint8_t *frame = packets->data + packets->offset[i];
        const struct span payload =
            packet_payload(frame, packets->length[i], link_kind_of(packets->link_type[i]));
        if (!results->verdicts[i].is_duplicate)
            append(held, frame + payload.begin, payload.end - payload.begin);
    }
    return WEIR_OK;
}

static void append_payloads(struct held_bytes *held, const char *path)
{
    const weir_sink sink = {.context = held, .deliver = append_batch};
    weir_engine *engine = start_engine(WEIR_BACKEND_CPU);
    weir_error error;
    weir_dedup *dedup;
    weir_source *source;
    require_ok(weir_dedup_create(&dedup, &error), &error);
    require_ok(weir_source_open_file(&source, path, NULL, &error), &error);
    require_ok(weir_engine_dedup(engine, dedup, source, &sink, &error), &error);
    weir_source_close(source);
    weir_dedup_destroy(dedup);
    weir_engine_destroy(engine);
}

struct held_bytes hold_capture(const char *path, enum input_view view)
{
    struct held_bytes held = held_bytes_create(0);
    if (view == WHOLE_FILE)
        append_file(&held, path);
    else
        append_payloads(&held, path);
    return held;
}

struct input_set hold_corpus(enum input_view view)
{
    struct input_set set = {0};
    const char *corpus = getenv("WEIR_CORPUS");
    if (!corpus || !*corpus)
        return set;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/captures/MANIFEST.tsv", corpus);
    FILE *manifest = fopen(path, "r");
    if (!manifest || fscanf(manifest, "%*[^\n]") == EOF)
        die("cannot read %s", path);
    for (char name[256]; fscanf(manifest, " %255[^\t]%*[^\n]", name) == 1;) {
        snprintf(path, sizeof path, "%s/captures/%s", corpus, name);
        set.inputs = reallocarray(set.inputs, set.count + 1, sizeof *set.inputs);
        if (!set.inputs)
            die("out of memory");
        set.inputs[set.count++] = hold_capture(path, view);
    }
    fclose(manifest);
    return set;
}

void input_set_free(struct input_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        held_bytes_free(&set->inputs[i]);
    free(set->inputs);
}

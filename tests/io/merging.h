/* Inputs for a merge, and a plain model of what it gives. */
#ifndef TESTS_IO_MERGING_H
#define TESTS_IO_MERGING_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/compress.h"
#include "tests/support/random_captures.h"
#include "tests/support/rewrite.h"

#define START (1700000000 * NANOSECONDS)
#define YEARS (NANOSECONDS * 3600 * 24 * 365 * 9)

enum { MAX_INPUTS = 1000, MICROSECOND = 1000 };

/* Each test fills these, and `forget_inputs` clears them. */
static struct built_capture inputs[MAX_INPUTS];
static struct path paths[MAX_INPUTS];
static const char *names[MAX_INPUTS];
static uint8_t filler[1 << 19];

static inline void forget_inputs(void)
{
    for (size_t i = 0; i < MAX_INPUTS; i++) {
        built_capture_free(&inputs[i]);
        inputs[i] = (struct built_capture){0};
    }
}

static inline void save_input(size_t i, const char *codec)
{
    char name[32];
    snprintf(name, sizeof name, "input-%zu", i);
    const struct bytes plain = inputs[i].file;
    struct bytes packed = codec ? compress_as(codec, plain.data, plain.size) : (struct bytes){0};
    paths[i] =
        scratch_file(name, codec ? packed.data : plain.data, codec ? packed.size : plain.size);
    names[i] = paths[i].text;
    free(packed.data);
}

static inline struct rewritten merge(size_t count, struct rewrite_options options)
{
    for (size_t i = 0; i < count; i++)
        save_input(i, NULL);
    return rewrite_all(names, count, options);
}

/* Its bytes tell it from any other. */
static inline void add_at(size_t input, int64_t time, uint32_t length)
{
    memcpy(filler, (size_t[]){input, built_count(&inputs[input])}, 2 * sizeof(size_t));
    add_packet_at(&inputs[input], time, filler, length);
}

/* The plain rule: of the inputs' next packets, the earliest. Packets with no time sort first, and
 * one whose time is years ahead goes with the next. */
static inline struct bytes merged_by_model(size_t count)
{
    struct bytes packets = {0};
    size_t next[MAX_INPUTS] = {0};
    for (;;) {
        size_t best = count;
        int64_t best_time = 0;
        for (size_t i = 0; i < count; i++) {
            const size_t left = built_count(&inputs[i]) - next[i];
            if (left == 0)
                continue;
            const struct packet_facts *head = facts_in(inputs[i].packets) + next[i];
            const int64_t time = head[left > 1 && head->time == START + YEARS].time;
            if (best == count || time < best_time) {
                best = i;
                best_time = time;
            }
        }
        if (best == count)
            return packets;
        bytes_append(&packets, facts_in(inputs[best].packets) + next[best]++,
                     sizeof(struct packet_facts));
    }
}

static inline void assert_merged(struct rewritten *result, size_t count, weir_status status)
{
    if (status == WEIR_OK)
        assert_ok(result->seen.status, &result->seen.error);
    assert_int_equal(result->seen.status, status);
    struct bytes expected = merged_by_model(count);
    assert_bytes_equal(result->seen.packets, expected);
    assert_holds(result->path.text, expected);
    free(expected.data);
}

static inline void finish(struct rewritten *result)
{
    rewritten_free(result);
    forget_inputs();
}

/* Times mostly rise, by steps that make for both ties and long runs. */
static inline void make_inputs(uint64_t *seed, size_t count, uint32_t dialects,
                               uint32_t most_packets)
{
    const uint32_t first_dialect = random_between(seed, 0, CAPTURE_DIALECTS - 1);
    for (size_t i = 0; i < count; i++) {
        start_capture(&inputs[i], first_dialect + random_between(seed, 0, dialects - 1));
        int64_t time =
            START + random_between(seed, 0, 1) * random_between(seed, 0, 500) * MICROSECOND;
        const uint32_t stride = random_between(seed, 1, 20);
        for (uint32_t left = random_between(seed, 0, most_packets); left > 0; left--) {
            time += ((int64_t)random_between(seed, 0, stride + 1) - 1) * MICROSECOND;
            add_at(i, time, random_between(seed, 16, random_between(seed, 0, 500) ? 1500 : 400000));
        }
    }
}

#endif

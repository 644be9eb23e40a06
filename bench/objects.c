#include "bench/objects.h"

#include <endian.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "io/generate_record.h"
#include "io/memory.h"

static struct object_capture shared;

struct object_capture generate_objects(const char *path, uint64_t size)
{
    weir_object_trace_options options = weir_object_trace_defaults();
    options.file_bytes = size;
    return (struct object_capture){.path = path, .totals = generate_object_capture(path, &options)};
}

const struct object_capture *object_capture(void)
{
    if (!shared.path)
        shared = generate_objects(scratch_path(SCRATCH_OBJECTS), wanted_bench_size(2, 3));
    return &shared;
}

void object_capture_remove(void)
{
    if (shared.path)
        unlink(shared.path);
    shared.path = NULL;
}

struct held_bytes held_bytes_create(size_t capacity)
{
    uint8_t *memory = memory_map_huge(capacity + 2 * PAGE);
    if (!memory)
        die("out of memory");
    return (struct held_bytes){memory + PAGE, 0, capacity};
}

struct held_bytes hold_file(const char *path, size_t size)
{
    struct held_bytes held = held_bytes_create(size);
    FILE *file = fopen(path, "rb");
    if (!file || (held.size = fread(held.bytes, 1, size, file)) != size)
        die("cannot read %s", path);
    fclose(file);
    return held;
}

void held_bytes_free(struct held_bytes *held)
{
    memory_unmap(held->bytes - PAGE, held->capacity + 2 * PAGE);
}

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static int compare_openings(const void *a, const void *b)
{
    return memcmp(a, b, 32);
}

static bool was_seen(void **openings, const uint8_t *payload)
{
    const uint8_t *const *first = tsearch(payload, openings, compare_openings);
    if (!first)
        die("out of memory");
    return *first != payload;
}

static void leave_in_place(void *opening)
{
    (void)opening;
}

/* Clients' addresses count up with each connection, and an object is known by its opening. */
struct repeat_map map_repeats(const struct held_bytes *file, const weir_trace_totals *totals)
{
    enum { FRAME_SIZE = 8, CLIENT = TRACE_RECORD_HEADER + 14 + 12 };
    struct repeat_map map = {.ranges = allocate(totals->packets, sizeof *map.ranges)};
    bool *is_repeat = allocate(totals->packets, sizeof *is_repeat);
    void *openings = NULL;
    uint32_t connections = 0;
    const uint32_t first_client = be32toh(word_at(file->bytes + TRACE_FILE_HEADER + CLIENT));
    for (uint64_t at = TRACE_FILE_HEADER; at < file->size;) {
        const uint32_t connection = be32toh(word_at(file->bytes + at + CLIENT)) - first_client;
        const uint64_t payload = at + TRACE_RECORD_HEADER + TRACE_FRAME_HEADERS;
        at += TRACE_RECORD_HEADER + le32toh(word_at(file->bytes + at + FRAME_SIZE));
        if (connection == connections)
            is_repeat[connections++] = was_seen(&openings, file->bytes + payload);
        if (is_repeat[connection]) {
            map.ranges[map.count++] = (struct byte_range){payload, at};
            map.bytes += at - payload;
        }
    }
    tdestroy(openings, leave_in_place);
    free(is_repeat);
    if (map.bytes != totals->repeated_bytes)
        die("wrong workload: %" PRIu64 " repeated bytes, not %" PRIu64, map.bytes,
            totals->repeated_bytes);
    return map;
}

static void tally_repeats(struct match_tally *tally, uint64_t begin, uint64_t end)
{
    const struct repeat_map *map = tally->repeats;
    while (tally->next_range < map->count && map->ranges[tally->next_range].end <= begin)
        tally->next_range++;
    for (size_t i = tally->next_range; i < map->count && map->ranges[i].begin < end; i++)
        tally->matched_repeats += MIN(end, map->ranges[i].end) - MAX(begin, map->ranges[i].begin);
}

void tally_matches(struct match_tally *tally, uint64_t position, const struct match *matches,
                   uint32_t count)
{
    for (const struct match *match = matches; match < matches + count; match++) {
        const uint64_t begin = position + match->begin;
        const uint8_t *bytes = tally->input->bytes + begin;
        if (match->distance == 0 || match->distance > begin ||
            memcmp(bytes, bytes - match->distance, match->length) != 0)
            die("wrong result: the match at byte %" PRIu64 " is none", begin);
        tally->matched += match->length;
        if (tally->repeats)
            tally_repeats(tally, begin, begin + match->length);
    }
}

void require_like_checked_run(uint64_t found, uint64_t checked, const char *what)
{
    if (MAX(found, checked) - MIN(found, checked) > checked / 100)
        die("wrong result: %" PRIu64 " %s, but %" PRIu64 " in the checked run", found, what,
            checked);
}

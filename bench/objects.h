/* The workload for redundancy elimination: transfers of objects, a third of them repeats. */
#ifndef BENCH_OBJECTS_H
#define BENCH_OBJECTS_H

#include "bench/bench.h"
#include "kernels/match/match.h"

struct object_capture {
    const char *path;
    weir_trace_totals totals;
};

struct object_capture generate_objects(const char *path, uint64_t size);

/* One of WEIR_BENCH_GIB, or else 3 GiB, which the sections share until it is removed. */
const struct object_capture *object_capture(void);
void object_capture_remove(void);

/* Bytes in huge pages, with RABIN_PADDING readable on either side. */
struct held_bytes {
    uint8_t *bytes;
    size_t size, capacity;
};

struct held_bytes held_bytes_create(size_t capacity);
struct held_bytes hold_file(const char *path, size_t size);
void held_bytes_free(struct held_bytes *held);

struct byte_range {
    uint64_t begin, end;
};

/* Where the payload of the repeats lies in the file, in order. Free `ranges`. */
struct repeat_map {
    struct byte_range *ranges;
    size_t count;
    uint64_t bytes;
};

/* Works that out from the file alone, and checks it against the generator's count. */
struct repeat_map map_repeats(const struct held_bytes *file, const weir_trace_totals *totals);

/* Counts what matches cover. Start with the first two set, and the rest zero. */
struct match_tally {
    const struct held_bytes *input;
    const struct repeat_map *repeats; /* or NULL */
    size_t next_range;
    uint64_t matched, matched_repeats;
};

/* Takes the matches of the block at `position`, in order, and compares the bytes of each. */
void tally_matches(struct match_tally *tally, uint64_t position, const struct match *matches,
                   uint32_t count);

/* A timed run must agree with one whose bytes were compared, as closely as back ends must. */
void require_like_checked_run(uint64_t found, uint64_t checked, const char *what);

#endif

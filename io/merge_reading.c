#include "io/merge_reading.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "io/file_source.h"
#include "io/memory.h"

enum {
    /* Many files share this much for a chunk each, so that a thousand can overlap in time. */
    SMALL_CHUNK_MEMORY = 32 << 20,
    MIN_SMALL_CHUNK = 16 << 10,
    MAX_SMALL_CHUNK = 128 << 10,

    MAX_CHUNKS_PEEKED = 64,
    CHUNKS_AHEAD = 48, /* among the files that are due, but one for each */
    MAX_FILES_READ_AHEAD = 128,
    EARLY_FILES = 5,
    EARLY_CHUNKS = 4, /* for each */
};

static void lock(struct merge_reading *reading)
{
    pthread_mutex_lock(&reading->lock);
}

static void unlock(struct merge_reading *reading)
{
    pthread_mutex_unlock(&reading->lock);
}

void merge_reading_start(struct merge_reading *reading, size_t file_count)
{
    /* The rest is left to the program, and to pipes, which cannot give their descriptors up. */
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const size_t share = whole_pages(SMALL_CHUNK_MEMORY / file_count);
    *reading = (struct merge_reading){
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .has_changed = PTHREAD_COND_INITIALIZER,
        .small_chunk = MIN(MAX(share, MIN_SMALL_CHUNK), MAX_SMALL_CHUNK),
        .open_budget = limit.rlim_cur / 4,
    };
    STAILQ_INIT(&reading->queue);
    STAILQ_INIT(&reading->spare[0]);
    STAILQ_INIT(&reading->spare[1]);
}

void merge_reading_free(struct merge_reading *reading)
{
    chunk_destroy_all(&reading->spare[0]);
    chunk_destroy_all(&reading->spare[1]);
    filter_destroy(reading->filter);
}

static void note_descriptor(struct merge_file *file, bool is_held)
{
    if (!file->is_stream)
        file->reading->open_count += (size_t)is_held - (size_t)file->holds_descriptor;
    file->holds_descriptor = is_held;
}

static weir_status open_reader(struct merge_file *file, weir_error *error)
{
    return file_source_open_in_turn(&file->reader, file->path, file->reading->filter, error);
}

weir_status merge_file_open(struct merge_file *file, struct merge_reading *reading,
                            const char *path, weir_error *error)
{
    struct stat facts = {0};
    STAILQ_INIT(&file->unsealed);
    STAILQ_INIT(&file->sealed);
    file->reading = reading;
    file->is_stream = strcmp(path, "-") == 0 || stat(path, &facts) != 0 || !S_ISREG(facts.st_mode);
    file->device = facts.st_dev;
    file->inode = facts.st_ino;
    file->path = strdup(path);
    if (!file->path)
        return weir_fail_errno(error, "cannot open %s", path);
    if (open_reader(file, error))
        return error->status;
    note_descriptor(file, true);
    reading->ops = file->reader->ops;
    file->size = file->reader->size;
    memcpy(file->header, file->reader->capture_header, sizeof file->header);
    return WEIR_OK;
}

/* The output's format was chosen for the file that was first opened. */
static weir_status reopen(struct merge_file *file, weir_error *error)
{
    struct stat facts;
    if (stat(file->path, &facts) != 0)
        return weir_fail_errno(error, "cannot open %s again", file->path);
    if (facts.st_dev == file->device && facts.st_ino == file->inode) {
        if (file->reader ? input_resume(file_source_input(file->reader), error)
                         : open_reader(file, error))
            return error->status;
        if (memcmp(file->header, file->reader->capture_header, sizeof file->header) == 0)
            return WEIR_OK;
    }
    return weir_fail(error, WEIR_ERROR_DAMAGED, "%s: the file was replaced during the merge",
                     file->path);
}

void merge_reading_recycle(struct merge_reading *reading, struct chunk *chunk)
{
    chunk->ops->release(chunk->block);
    STAILQ_INSERT_HEAD(&reading->spare[chunk->size == LARGE_CHUNK], chunk, link);
}

void merge_reading_recycle_all(struct merge_reading *reading, struct chunk_list *chunks)
{
    for (struct chunk *chunk; (chunk = STAILQ_FIRST(chunks));) {
        STAILQ_REMOVE_HEAD(chunks, link);
        merge_reading_recycle(reading, chunk);
    }
}

void merge_file_put_away(struct merge_file *file)
{
    merge_reading_recycle_all(file->reading, &file->sealed);
    weir_source_close(file->reader);
    file->reader = NULL;
    note_descriptor(file, false);
    file->sequence = file->chunk_size = file->chunk_count = 0;
    file->has_ended = false;
    file->failure.status = WEIR_OK;
}

void merge_file_close(struct merge_file *file)
{
    merge_file_put_away(file);
    free(file->path);
}

static bool can_read(const struct merge_file *file)
{
    if (file->has_ended)
        return false;
    return STAILQ_EMPTY(&file->unsealed) ||
           (file->holds_descriptor && !file->reader->is_sequential &&
            file->sequence <= file->size / file->chunk_size);
}

static bool is_worth_reading(const struct merge_file *file)
{
    const struct merge_reading *reading = file->reading;
    const size_t due = MAX(reading->due_count, 1);
    const size_t most = file->standing == DUE          ? howmany(CHUNKS_AHEAD, due)
                        : file->standing == NEARLY_DUE ? EARLY_CHUNKS
                                                       : 0;
    return !file->is_stream && can_read(file) && file->chunk_count < most &&
           due <= MAX_FILES_READ_AHEAD &&
           (file->holds_descriptor || reading->open_count < reading->open_budget);
}

static void offer(struct merge_file *file)
{
    if (file->is_queued || !is_worth_reading(file))
        return;
    file->is_queued = true;
    STAILQ_INSERT_TAIL(&file->reading->queue, file, link);
    pthread_cond_signal(&file->reading->has_changed);
}

static void end_with(struct merge_file *file, const weir_error *failure)
{
    file->has_ended = true;
    file->failure = *failure;
}

/* Closes a file that has ended, or takes its descriptor while those are scarce. */
static void rest(struct merge_file *file)
{
    struct merge_reading *reading = file->reading;
    if (file->is_stream || !file->holds_descriptor || !STAILQ_EMPTY(&file->unsealed))
        return;
    if (file->has_ended) {
        weir_source *reader = file->reader;
        file->reader = NULL;
        note_descriptor(file, false);
        unlock(reading);
        weir_source_close(reader);
        lock(reading);
    } else if (reading->open_count > reading->open_budget) {
        input_suspend(file_source_input(file->reader));
        note_descriptor(file, false);
    }
}

/* Gives whether the chunk has a record. */
static bool seal_chunk(struct merge_file *file, struct chunk *chunk)
{
    if (file->has_ended)
        return false;
    weir_error error;
    file->is_sealing = true;
    unlock(file->reading);
    const weir_status status = chunk->ops->seal(file->reader, chunk->block, &error);
    lock(file->reading);
    file->is_sealing = false;
    file->has_ended |= chunk->block->is_last;
    if (status != WEIR_OK)
        end_with(file, &error);
    return block_size(chunk->block) > 0;
}

static void seal_in_order(struct merge_file *file)
{
    struct merge_reading *reading = file->reading;
    struct chunk *chunk;
    while (!file->is_sealing && (chunk = STAILQ_FIRST(&file->unsealed)) && chunk->is_filled) {
        const bool has_record = seal_chunk(file, chunk);
        STAILQ_REMOVE_HEAD(&file->unsealed, link);
        if (has_record) {
            STAILQ_INSERT_TAIL(&file->sealed, chunk, link);
            unlock(reading);
            chunk_index(chunk, pcapng_format_of(file->header));
            lock(reading);
            chunk->is_indexed = true;
        } else {
            merge_reading_recycle(reading, chunk);
            file->chunk_count--;
        }
    }
}

/* The descriptor counts from now, but other threads may use it only once it is open. */
static void regain_descriptor(struct merge_file *file)
{
    struct merge_reading *reading = file->reading;
    weir_error error;
    reading->open_count++;
    unlock(reading);
    const weir_status status = reopen(file, &error);
    lock(reading);
    reading->open_count--;
    note_descriptor(file, true);
    if (status != WEIR_OK)
        end_with(file, &error);
}

static void fill_chunk(struct merge_file *file, struct chunk *chunk)
{
    const uint64_t sequence = file->sequence++;
    STAILQ_INSERT_TAIL(&file->unsealed, chunk, link);
    file->chunk_count++;
    chunk->is_filled = chunk->is_indexed = false;
    if (!file->holds_descriptor)
        regain_descriptor(file);
    if (!file->has_ended) {
        /* Small chunks are not worth a guess at their first record. */
        if (sequence == 0 && chunk->size == LARGE_CHUNK)
            file->reader->is_sequential = !input_is_seekable(file_source_input(file->reader));
        offer(file);
        unlock(file->reading);
        chunk->ops->fill(file->reader, chunk->block, sequence);
        lock(file->reading);
    }
    chunk->is_filled = true;
}

static void add_spares(struct merge_file *file, struct chunk_list *spare)
{
    struct merge_reading *reading = file->reading;
    struct chunk_list fresh = STAILQ_HEAD_INITIALIZER(fresh);
    weir_error error = {0};
    unlock(reading);
    if (!chunk_create_some(&fresh, reading->ops, file->chunk_size))
        weir_fail_errno(&error, "cannot read %s", file->path);
    lock(reading);
    STAILQ_CONCAT(spare, &fresh);
    if (error.status != WEIR_OK && !file->has_ended)
        end_with(file, &error);
}

static void read_chunk(struct merge_file *file)
{
    struct merge_reading *reading = file->reading;
    if (file->chunk_size == 0)
        file->chunk_size = reading->due_count <= FEW_FILES ? LARGE_CHUNK : reading->small_chunk;
    struct chunk_list *spare = &reading->spare[file->chunk_size == LARGE_CHUNK];
    if (STAILQ_EMPTY(spare))
        add_spares(file, spare);
    if (can_read(file)) {
        struct chunk *chunk = STAILQ_FIRST(spare);
        STAILQ_REMOVE_HEAD(spare, link);
        fill_chunk(file, chunk);
        seal_in_order(file);
    }
    rest(file);
    offer(file);
    if (reading->is_awaited)
        pthread_cond_broadcast(&reading->has_changed);
}

bool merge_reading_work(struct merge_reading *reading, struct merge_file *needed)
{
    struct merge_file *file =
        needed && needed->chunk_count == 0 && can_read(needed) ? needed : NULL;
    for (struct merge_file *next; !file && (next = STAILQ_FIRST(&reading->queue));) {
        STAILQ_REMOVE_HEAD(&reading->queue, link);
        next->is_queued = false;
        file = is_worth_reading(next) ? next : NULL;
    }
    if (file)
        read_chunk(file);
    return file;
}

void merge_file_make_due(struct merge_file *file)
{
    struct merge_reading *reading = file->reading;
    lock(reading);
    file->standing = DUE;
    reading->due_count++;
    offer(file);
    /* Where many overlap, the next would only add to the memory that they hold. */
    for (size_t i = reading->due_count; i <= EARLY_FILES && (file = file->next_due); i++) {
        if (file->standing == NOT_DUE)
            file->standing = NEARLY_DUE;
        offer(file);
    }
    unlock(reading);
}

bool merge_file_leave(struct merge_file *file)
{
    lock(file->reading);
    const bool has_more = !file->has_ended || !STAILQ_EMPTY(&file->sealed) ||
                          (file->is_stream && file->reader->was_stopped_early);
    file->standing = LEFT;
    file->reading->due_count--;
    unlock(file->reading);
    return has_more;
}

static struct chunk *chunk_after(const struct merge_file *file, const struct chunk *chunk)
{
    return chunk ? STAILQ_NEXT(chunk, link) : STAILQ_FIRST(&file->sealed);
}

/* Whether it is known what follows: a chunk, or the end. */
static bool knows_next(const struct merge_file *file, const struct chunk *chunk)
{
    const struct chunk *next = chunk_after(file, chunk);
    return next ? next->is_indexed : file->has_ended && STAILQ_EMPTY(&file->unsealed);
}

struct chunk *merge_file_peek(struct merge_file *file, struct chunk *chunk)
{
    struct merge_reading *reading = file->reading;
    lock(reading);
    while (!knows_next(file, chunk)) {
        if (chunk_after(file, chunk) || !STAILQ_EMPTY(&file->unsealed)) {
            reading->is_awaited = true;
            pthread_cond_wait(&reading->has_changed, &reading->lock);
            reading->is_awaited = false;
        } else if (file->chunk_count < MAX_CHUNKS_PEEKED) {
            read_chunk(file);
        } else {
            break;
        }
    }
    chunk = chunk_after(file, chunk);
    unlock(reading);
    return chunk;
}

bool merge_file_can_take(const struct merge_file *file)
{
    return knows_next(file, NULL);
}

bool merge_file_take(struct merge_file *file, struct chunk **chunk)
{
    lock(file->reading);
    const bool is_known = knows_next(file, NULL);
    *chunk = is_known ? STAILQ_FIRST(&file->sealed) : NULL;
    if (*chunk) {
        STAILQ_REMOVE_HEAD(&file->sealed, link);
        file->chunk_count--;
        offer(file);
    }
    unlock(file->reading);
    return is_known;
}

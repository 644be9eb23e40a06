/* Reads a merge's files in chunks, on whichever threads have nothing better to do.
 *
 * A plain file's chunks are filled in parallel and sealed in order, as its reader's blocks always
 * are. Any other file is read by one thread at a time, beside the other files. */
#ifndef IO_MERGE_READING_H
#define IO_MERGE_READING_H

#include <pthread.h>
#include <sys/types.h>

#include "io/merge_chunk.h"

/* While no more are due at once, files get large chunks. */
enum { FEW_FILES = 16 };

struct merge_file {
    char *path;
    dev_t device;
    ino_t inode;
    uint64_t size;
    uint8_t header[CAPTURE_HEADER_SIZE];
    bool is_stream; /* it may pause, and cannot be opened again, so its reader always stays */
    struct merge_reading *reading;
    struct merge_file *next_due; /* by the times of their first packets */

    weir_source *reader; /* NULL until it is nearly due, and after its end */
    size_t chunk_size;   /* 0 until its first read */
    uint64_t sequence;
    struct chunk_list unsealed, sealed;
    uint32_t chunk_count; /* in both */
    STAILQ_ENTRY(merge_file) link;
    bool holds_descriptor, is_sealing, is_queued;
    enum { NOT_DUE, NEARLY_DUE, DUE, LEFT } standing;
    bool has_ended;     /* no chunk will be sealed */
    weir_error failure; /* why it ended, unless the status is WEIR_OK */
};

/* What the files share. The lock guards all that changes in it and in them. */
struct merge_reading {
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    struct filter *filter; /* or NULL */
    const struct source_ops *ops;
    size_t small_chunk;
    size_t open_count, open_budget; /* of descriptors that regular files hold */
    size_t due_count;
    STAILQ_HEAD(, merge_file) queue; /* of files that may be worth reading ahead */
    struct chunk_list spare[2];      /* small and large */
    bool is_awaited;
};

void merge_reading_start(struct merge_reading *reading, size_t file_count);
void merge_reading_free(struct merge_reading *reading);

/* Reads the header, into a zeroed file. Close it even if this fails. */
weir_status merge_file_open(struct merge_file *file, struct merge_reading *reading,
                            const char *path, weir_error *error);
void merge_file_close(struct merge_file *file);

/* Before the run: gives back the memory and the descriptor, to start again when it is due. */
void merge_file_put_away(struct merge_file *file);

/* These take the lock. */

/* A file is read ahead while it is due, and so are the few that come next. */
void merge_file_make_due(struct merge_file *file);
/* Gives whether it had records left that were not taken. */
bool merge_file_leave(struct merge_file *file);

/* The chunk after one that is not yet taken, or the first such after NULL, which is read or waited
 * for if need be. Gives NULL at the end, and where looking further ahead would hold too much. */
struct chunk *merge_file_peek(struct merge_file *file, struct chunk *chunk);

/* Hands the next chunk over, or NULL at the end. False if that is still to be read. */
bool merge_file_take(struct merge_file *file, struct chunk **chunk);

/* These need the lock. */

bool merge_file_can_take(const struct merge_file *file);

/* Releases the lock to read one chunk: the next of `needed` if none is on its way, or else one that
 * will be needed later. `needed` may be NULL. False if there is none to read. */
bool merge_reading_work(struct merge_reading *reading, struct merge_file *needed);

/* Takes a chunk back, for any file to use. */
void merge_reading_recycle(struct merge_reading *reading, struct chunk *chunk);
void merge_reading_recycle_all(struct merge_reading *reading, struct chunk_list *chunks);

#endif

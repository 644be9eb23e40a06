/* A step's name, as the trace, NVTX and the summary show it. */
#ifndef PIPELINE_TIMELINE_LABEL_H
#define PIPELINE_TIMELINE_LABEL_H

enum { LABEL_SIZE = 64 };

/* Valid UTF-8, with \xNN for control characters and for bytes that are not text. */
struct label {
    char text[LABEL_SIZE];
};

/* Joins a user's `name`, clipped to fit, and the library's own short `action`. Either may be NULL.
 */
struct label label_of(const char *name, const char *action);

#endif

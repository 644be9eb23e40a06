/* How libweir reports failure. It never prints and never exits. */
#ifndef WEIR_ERROR_H
#define WEIR_ERROR_H

#ifdef __cplusplus
extern "C" {
#endif

typedef enum weir_status {
    WEIR_OK = 0,
    WEIR_ERROR_ARGUMENT, /* a setting, filter or path that cannot be right */
    WEIR_ERROR_SYSTEM,   /* opening, reading, writing, memory or threads */
    WEIR_ERROR_FORMAT,   /* the input is not a capture that weir reads */
    WEIR_ERROR_DAMAGED,  /* the input is cut or damaged; the packets before that were processed */
    WEIR_ERROR_DEVICE,   /* a GPU or instruction set is missing, or failed */
} weir_status;

/* Every call that can fail returns a status and, unless that is WEIR_OK, fills one of these. */
typedef struct weir_error {
    weir_status status;
    char message[1024];
} weir_error;

/* Fills `error` and returns `status`. For a sink's own failures. */
weir_status weir_fail(weir_error *error, weir_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same for WEIR_ERROR_SYSTEM, with the text of errno after the message. */
weir_status weir_fail_errno(weir_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#ifdef __cplusplus
}
#endif
#endif

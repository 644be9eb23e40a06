/* A user's function may fail without saying why. Call the first of these before it, and the
 * second after. */
#ifndef IO_SILENT_FAILURE_H
#define IO_SILENT_FAILURE_H

#include <stdbool.h>

#include <weir/error.h>

static inline void silence_error(weir_error *error)
{
    error->message[0] = '\0';
}

/* Puts the status in `error`. True if that is a failure which needs a message. */
static inline bool has_failed_silently(weir_status status, weir_error *error)
{
    error->status = status;
    return status != WEIR_OK && error->message[0] == '\0';
}

#endif

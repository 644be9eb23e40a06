/* Adding to a failure on its way to the user. */
#ifndef CLI_FAILURE_H
#define CLI_FAILURE_H

#include <weir/error.h>

/* Puts `lead` and `text` after the message, and returns the status. */
weir_status extend_message(weir_error *error, const char *lead, const char *text);

/* A job's first failure decides its status. A later one is printed, so that none is lost. */
weir_status first_failure(weir_status status, weir_error *error, const weir_error *later);

#endif

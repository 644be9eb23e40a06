#include <weir/error.h>

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

weir_status weir_fail(weir_error *error, weir_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
    return status;
}

weir_status weir_fail_errno(weir_error *error, const char *format, ...)
{
    char buffer[128];
    const char *cause = strerror_r(errno, buffer, sizeof buffer);

    char action[sizeof error->message - sizeof buffer];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(action, sizeof action, format, arguments);
    va_end(arguments);
    return weir_fail(error, WEIR_ERROR_SYSTEM, "%s: %s", action, cause);
}

#include "cli/failure.h"

#include "cli/text.h"

weir_status extend_message(weir_error *error, const char *lead, const char *text)
{
    const weir_error cause = *error;
    return weir_fail(error, cause.status, "%s%s%s", cause.message, lead, text);
}

weir_status first_failure(weir_status status, weir_error *error, const weir_error *later)
{
    if (status != WEIR_OK) {
        print_error(later);
        return status;
    }
    *error = *later;
    return later->status;
}

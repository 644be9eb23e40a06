#include "pipeline/match/check_secret.h"

#include <string.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

enum { LAST_STRIPE_OFFSET = 121, MERGING_OFFSET = 11 };

struct check_secret check_secret_of_xxh3(void)
{
    struct check_secret secret;
    _Static_assert(sizeof secret.words == XXH3_SECRET_DEFAULT_SIZE, "the library fills it all");
    XXH3_generateSecret_fromSeed(secret.words, 0);
    const uint8_t *bytes = (const uint8_t *)secret.words;
    memcpy(secret.last_stripe, bytes + LAST_STRIPE_OFFSET, sizeof secret.last_stripe);
    memcpy(secret.merging, bytes + MERGING_OFFSET, sizeof secret.merging);
    return secret;
}

/* Takes the secret of kernels/match/unit_check.h from the xxHash library. */
#ifndef PIPELINE_MATCH_CHECK_SECRET_H
#define PIPELINE_MATCH_CHECK_SECRET_H

#include "kernels/match/unit_check.h"

struct check_secret check_secret_of_xxh3(void);

#endif

/* --user: giving up root. */
#ifndef CLI_USER_H
#define CLI_USER_H

#include <sys/types.h>

#include "cli/options.h"

struct user {
    char name[256]; /* empty if the option was not given */
    uid_t uid;
    gid_t gid;
};

/* Changes nothing, so it can come before anything is opened. */
weir_status find_user(struct user *user, const struct options *options, weir_error *error);

/* For every thread, and for good. */
weir_status become_user(const struct user *user, weir_error *error);

#endif

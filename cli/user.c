#include "cli/user.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

weir_status find_user(struct user *user, const struct options *options, weir_error *error)
{
    *user = (struct user){0};
    const char *name = option_text(options, OPTION_USER);
    if (!name)
        return WEIR_OK;
    const struct passwd *entry = getpwnam(name);
    union value uid;
    if (!entry && !parse_small_count(name, &uid))
        entry = getpwuid((uid_t)uid.number);
    if (!entry)
        return refuse_option(options, OPTION_USER, "there is no such user", error);
    *user = (struct user){.uid = entry->pw_uid, .gid = entry->pw_gid};
    snprintf(user->name, sizeof user->name, "%s", entry->pw_name);
    return WEIR_OK;
}

weir_status become_user(const struct user *user, weir_error *error)
{
    if (!user->name[0] || (getuid() == user->uid && geteuid() == user->uid))
        return WEIR_OK;
    /* The C library repeats each call on every thread. The uid goes last, as the others need it. */
    if (initgroups(user->name, user->gid) != 0 || setresgid(user->gid, user->gid, user->gid) != 0 ||
        setresuid(user->uid, user->uid, user->uid) != 0)
        return weir_fail_errno(error, "cannot become %s (--user needs root)", user->name);
    return WEIR_OK;
}

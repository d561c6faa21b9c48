#include "daemon/access/caller.h"

#include <errno.h>
#include <strings.h>

const char *const role_names[ROLE_COUNT] = {"none", "read", "tune", "native", "admin"};

Role role_named(const char *name) {
    for (Role role = ROLE_READ; role < ROLE_COUNT; role++)
        if (strcasecmp(name, role_names[role]) == 0)
            return role;
    return ROLE_NONE;
}

int caller_require(const Caller *caller, Role role, const char *deed, Diag *diag) {
    if (caller->role >= role)
        return 0;
    return diag_fail(diag, -EACCES, "%s needs the role %s, and the token \"%s\" has %s", deed,
                     role_names[role], caller->name, role_names[caller->role]);
}

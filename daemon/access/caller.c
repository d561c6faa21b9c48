#include "daemon/access/caller.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

enum { MOST_PROJECT_BYTES = 63 };

const char *const role_names[ROLE_COUNT] = {"none", "read", "tune", "native", "admin"};

Role role_named(const char *name) {
    for (Role role = ROLE_READ; role < ROLE_COUNT; role++)
        if (strcasecmp(name, role_names[role]) == 0)
            return role;
    return ROLE_NONE;
}

int project_name_read(Arena *arena, const char *text, Diag *diag, const char **ret_name) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) ||
           (length > 0 && text[length] && strchr("._-", text[length])))
        length++;
    if (length == 0 || length > MOST_PROJECT_BYTES || text[length])
        return diag_fail(diag, -EINVAL,
                         "\"%.100s\" cannot name a project: that takes 1 to %d letters, digits, "
                         "dots, dashes and underscores, and begins with a letter or a digit",
                         text, MOST_PROJECT_BYTES);
    char *name = arena_strdup(arena, text);
    for (size_t i = 0; i < length; i++)
        name[i] = (char)tolower((unsigned char)name[i]);
    *ret_name = name;
    return 0;
}

int caller_require(const Caller *caller, Role role, const char *deed, Diag *diag) {
    if (caller->role >= role)
        return 0;
    return diag_fail(diag, -EACCES, "%s needs the role %s, and the token \"%s\" has %s", deed,
                     role_names[role], caller->name, role_names[caller->role]);
}

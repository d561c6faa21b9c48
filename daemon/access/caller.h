/* caller.h: who sent a request, and so what it may do and see. */
#pragma once
#include "store/projects.h"

/* Each includes those before it. */
typedef enum Role {
    ROLE_NONE, /* no token is needed, or none was given */
    ROLE_READ,
    ROLE_TUNE,
    ROLE_NATIVE, /* may run code that nothing keeps within its tensors */
    ROLE_ADMIN,
    ROLE_COUNT
} Role;

extern const char *const role_names[ROLE_COUNT];
/* In any letter case. ROLE_NONE if a token cannot have such a role. */
Role role_named(const char *name);

/* -EINVAL unless it is a name that a project can have. It is given in lower case. */
int project_name_read(Arena *arena, const char *text, Diag *diag, const char **ret_name);

enum { MOST_NAME_BYTES = 100 };

/* A plain value: it outlives the revoking of its token. Zeroed, it is nobody. */
typedef struct Caller {
    Role role;
    char token[17]; /* its id; empty on an open daemon */
    char name[MOST_NAME_BYTES + 1];
    const char *project; /* this and the next last as long as the daemon */
    Store *store;        /* the project's view, within the token's allowance */
} Caller;

/* -EACCES unless the caller has the role. `deed` begins the message: "running C". */
int caller_require(const Caller *caller, Role role, const char *deed, Diag *diag);

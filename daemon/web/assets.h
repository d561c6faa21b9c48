/* assets.h: the dashboard's files, which the script `embed` turns into C at build time. */
#pragma once
#include <stddef.h>

typedef struct Asset {
    const char *name; /* with no folder */
    const char *etag; /* of its bytes, in quotes */
    const char *bytes;
    size_t length;
} Asset;

/* Ends with a zeroed row. */
extern const Asset assets[];

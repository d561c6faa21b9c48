/* reach.h: the paths that a worker may open. Whatever is not granted is out of reach.
 *
 * Neither wall can except a file from a folder, so a folder with a secret below it is replaced by
 * its other entries: with the store in /usr/lib/tunerd, /usr/lib becomes /usr/lib/gcc and so on. */
#pragma once
#include "tuner/sandbox/sandbox.h"

typedef enum Access {
    ACCESS_READ,  /* and execute, if the worker may start programs at all */
    ACCESS_USE,   /* also write to the files that are there, and control devices */
    ACCESS_WRITE, /* also create and remove */
} Access;

/* A file or a folder that exists, by a path with no link in it. */
typedef struct Grant {
    const char *path;
    Access access;
} Grant;

/* Another name by which programs know something that may be granted. */
typedef struct Alias {
    const char *path, *target;
} Alias;

typedef struct Reach {
    Arena arena;
    VEC(Grant) grants; /* a folder comes before what lies in it, which its mount would cover */
    VEC(Alias) aliases;
    VEC(const char *) secrets;
} Reach;

/* Fills in a zeroed Reach for the calling process, from the cell and from its environment. */
void reach_plan(Reach *reach, const Cell *cell);
void reach_done(Reach *reach);

/* Whether `path` is `folder` or lies below it. */
bool path_is_within(const char *path, const char *folder);

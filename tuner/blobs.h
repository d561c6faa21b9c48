/* blobs.h: the .npy files that a request names, gathered in one memory file that a worker can map.
 */
#pragma once
#include "base/npy.h"
#include "tuner/arguments.h"

typedef struct Blobs {
    int fd;         /* -1 while there are none */
    json_t *places; /* SHA-256 -> [offset, length] */
} Blobs;

#define NO_BLOBS ((Blobs){.fd = -1})

/* Fetches every blob, and checks that it suits its tensor. Dimensions that the shape lacks are
 * taken from the files; -EINVAL if a file's extents contradict it. */
int blobs_gather(Blobs *blobs, Arguments *arguments, const Host *host, Diag *diag);
void blobs_done(Blobs *blobs);

/* A part of a file, mapped for reading. Zeroed, it is empty. */
typedef struct Mapping {
    const char *bytes;
    size_t length;
    size_t slack; /* before `bytes`, back to the start of the page */
} Mapping;

/* `place` is [offset, length]. */
int mapping_open(int fd, const json_t *place, Diag *diag, Mapping *ret_mapping);
void mapping_done(Mapping *mapping);

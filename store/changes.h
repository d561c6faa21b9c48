/* changes.h: the signal that something in the store has changed.
 *
 * Observers hear of a change after its commit. On the node that made it, that is before the writing
 * call returns, and on that call's thread. Other nodes hear a moment later, on a thread of the
 * store's, in the order of the commits. So a cache stays right if it forgets what a change names,
 * and does not keep what it was reading while the change came. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* id; what it is called between nodes, or NULL if it stays on its own. A node passes over names
 * that it does not know. */
#define CHANGE_KINDS(X)                                                                        \
    /* The subject is a job's id. */                                                           \
    X(QUEUED, "queued")                                                                        \
    X(PROGRESSED, "progressed")                                                                \
    X(ENDED, "ended")                                                                          \
    /* A device has measured a trial. Telling every node of each would grow with the square of \
     * the fleet, so whoever follows another node's job also looks by the clock. */            \
    X(MEASURED, NULL)                                                                          \
    /* What a lookup of the kernel with this id can give. */                                   \
    X(RESULTS, "results")                                                                      \
    /* Which kernel this name means. */                                                        \
    X(NAME, "name")                                                                            \
    /* Who may do what. */                                                                     \
    X(ACCESS, "access")                                                                        \
    /* A job waits for this holder, or for any of this class: see nodes.h. */                  \
    X(CALLED, "called")                                                                        \
    /* Whether this holder is drained. */                                                      \
    X(DRAINED, "drained")                                                                      \
    /* The fleet's models. */                                                                  \
    X(NODES, "nodes")                                                                          \
    /* This node has taken in such a change. The daemon says so, not the store. */             \
    X(CLASSES, NULL)                                                                           \
    /* Changes may have gone unheard, as while the database was away. The subject is empty. */ \
    X(ANYTHING, "anything")

#define AS_ENUM(id, ...) CHANGE_##id,
typedef enum ChangeKind { CHANGE_KINDS(AS_ENUM) CHANGE_KIND_COUNT } ChangeKind;
#undef AS_ENUM

typedef struct Change {
    ChangeKind kind;
    const char *subject; /* never NULL; valid during the call */
    int64_t revision;    /* the one that the change took, or 0 if it took none */
} Change;

/* It must be quick, and must not call the store. Calls never overlap. */
typedef void StoreObserver(void *context, const Change *change);

/* memory.h: heap allocation and scope-bound cleanup.
 * The x functions are for bookkeeping and abort when memory runs out. Anything whose size a user
 * controls, such as a tensor, is allocated with a call that can fail. */
#pragma once
#include <stddef.h>

#define CLEANUP(fn) __attribute__((cleanup(fn)))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Hands a pointer over and leaves NULL behind, so that its cleanup does nothing. */
#define TAKE(pointer)                         \
    ({                                        \
        __typeof__(pointer) taken_ = pointer; \
        (pointer) = NULL;                     \
        taken_;                               \
    })

/* Defines `destructor##p` for CLEANUP(), from a destructor that accepts NULL. */
#define DEFINE_CLEANUP(Pointer, destructor)                       \
    static inline void destructor##p(__typeof__(Pointer) *slot) { \
        destructor(*slot);                                        \
    }

void *xmalloc(size_t bytes) __attribute__((malloc, returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *xrealloc(void *memory, size_t bytes) __attribute__((returns_nonnull));
char *xstrdup(const char *string) __attribute__((malloc, returns_nonnull));
char *xformat(const char *format, ...) PRINTF(1, 2) __attribute__((malloc, returns_nonnull));

/* CLEANUP(freep) frees any heap pointer; CLEANUP(closep) closes a descriptor unless negative. */
void freep(void *slot);
void closep(const int *fd);

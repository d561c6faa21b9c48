/* The daemon's malloc is jemalloc, in all builds without a sanitizer. Answers are made of small
 * blocks that come and go, and glibc's must either share heaps among threads, which then wait for
 * each other, or give each thread one that never shrinks. */
#include <jemalloc/jemalloc.h>

/* Huge pages would make each of the idle daemon's few blocks cost megabytes. */
const char *malloc_conf = "narenas:2,thp:never,dirty_decay_ms:1000,max_background_threads:1";

/* That thread gives memory back while the daemon is idle. jemalloc's manual warns against starting
 * it from malloc_conf. */
__attribute__((constructor)) static void start_purging(void) {
    mallctl("background_thread", NULL, NULL, &(bool){true}, sizeof(bool));
}

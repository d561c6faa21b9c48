/* buffers.h: allocations, copies and fills. Each function is a whole call of the driver.
 * As in the real ones, freeing waits for all the streams, and the copies to and from ordinary host
 * memory are done with it by the time that they return. */
#pragma once
#include "tests/emulator/driver/queue.h"

Status buffer_allocate(size_t bytes, bool on_host, uint64_t *ret_address);
Status buffer_release(uint64_t address, bool on_host);
/* With unified addressing all pinned memory is mapped, at its own address. */
Status buffer_allocate_pinned(size_t bytes, void **ret_memory);
Status buffer_map_pinned(void *memory, unsigned flags, uint64_t *ret_address);
Status buffer_room(size_t *ret_free, size_t *ret_total);

Status buffer_upload(uint64_t to, const void *from, size_t bytes, Stream *stream, bool waits);
Status buffer_download(void *to, uint64_t from, size_t bytes, Stream *stream, bool waits);
Status buffer_copy(uint64_t to, uint64_t from, size_t bytes, Stream *stream);
/* Writes `count` values of `unit` bytes, which is 1 or 4. */
Status buffer_fill(uint64_t to, uint32_t value, size_t unit, size_t count, Stream *stream);

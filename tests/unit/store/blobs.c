#include "base/file.h"
#include "base/rng.h"
#include "tests/unit/store/fixture.h"

TestSuite(blobs, .init = make_store, .fini = tear_down);

static char *random_bytes(size_t length) {
    char *bytes = arena_alloc(&folder.arena, length + 1);
    Rng rng = {length};
    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)rng_next(&rng);
    return bytes;
}

static void expect_blob(const Digest *sha256, const char *bytes, size_t length) {
    int64_t size;
    cr_expect_str_eq(sha256->hex, hash_bytes(bytes, length).hex);
    OK(store_get_blob_size(store, sha256->hex, &diag, &size));
    cr_assert_eq(size, (int64_t)length);
    char buffer[50001];
    for (size_t offset = 0, got = 0; offset < length; offset += got) {
        OK(store_read_blob(store, sha256->hex, offset, buffer, sizeof buffer, &diag, &got));
        cr_assert_arr_eq(buffer, bytes + offset, got);
    }
}

Test(blobs, come_back_whole_at_the_edges_of_pieces_and_transactions) {
    const size_t lengths[] = {0, 1, 65535, 65536, 65537, 4 << 20, (4 << 20) + 1};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        const char *bytes = random_bytes(lengths[i]);
        Digest sha256;
        CLEANUP(closep) int spool = store_open_spool(store, &diag);
        cr_assert_eq(fd_write_all(spool, bytes, lengths[i]), 0);
        OK(store_put_blob_file(store, spool, lengths[i], &diag, &sha256));
        expect_blob(&sha256, bytes, lengths[i]);
        OK(store_put_blob(store, bytes, lengths[i], &diag, &sha256));
        expect_blob(&sha256, bytes, lengths[i]);
    }
}

Test(blobs, one_that_was_cut_short_is_unseen_and_swept) {
    const size_t length = 5 << 20;
    const char *bytes = random_bytes(length);
    Digest whole, sha256 = hash_bytes(bytes, length);
    int64_t size;
    OK(store_put_blob(store, "whole", 5, &diag, &whole));
    database_break(&folder, "INSERT ON blobs");
    cr_expect_eq(store_put_blob(store, bytes, length, &diag, &sha256), -EIO);
    cr_expect_eq(store_get_blob_size(store, sha256.hex, &diag, &size), -ENOENT);

    database_break(&folder, NULL);
    const char *count = "SELECT count(*) FROM blob_pieces";
    cr_expect_str_eq(database_ask(&folder.arena, store_path, count), "65\n");
    reopen();
    /* In a shared store, the pieces may be those of another node's upload. */
    cr_expect_str_eq(database_ask(&folder.arena, store_path, count),
                     store_is_shared(store) ? "65\n" : "1\n");
    expect_blob(&whole, "whole", 5);
    OK(store_put_blob(store, bytes, length, &diag, &sha256));
    expect_blob(&sha256, bytes, length);
}

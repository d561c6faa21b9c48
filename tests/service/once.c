/* /v1/compile and /v1/runs. */
#include <unistd.h>

#include "base/npy.h"
#include "tests/service/fixture.h"

TestSuite(once, .init = start, .fini = tear_down);

static HttpReply download(const char *sha256) {
    return daemon_http(&tunerd, (HttpCall){"GET", format("/v1/blobs/%s", sha256)});
}

/* A [2, 3] array as a file. */
static Text array_file(const float *values) {
    const int64_t extents[] = {2, 3};
    size_t length = npy_file_bytes(ELEM_F32, 2, extents);
    Text file = {arena_alloc(&tunerd.folder.arena, length), length};
    npy_write(ELEM_F32, 2, extents, values, file.data);
    return file;
}

Test(once, compile_gives_a_blob) {
    json_t *reply =
        post(200, "/v1/compile", body(scale_source, "'emit': 'llvm', 'config': {'T': 64}"));
    EXPECT_JSON(reply, "config", "{'T': 64}");
    CLEANUP(http_reply_done) HttpReply text = download(string_at(reply, "blob"));
    EXPECT_CONTAINS(text.body.data, "define");
    EXPECT_JSON(reply, "bytes", format("%zu", text.body.length));
    EXPECT_JSON(get("/v1/kernels"), "items", "[]");
    expect_problem("POST", "/v1/compile", body(scale_source, "'target': 'abacus'"), 422,
                   "invalid_request", "abacus");
}

Test(once, a_run_takes_and_gives_arrays) {
    Text x = array_file((float[]){1, 2, 3, 4, 5, 6}), y = array_file((float[]){2, 4, 6, 8, 10, 12});
    const char *input = upload(x.data, x.length), *const devices[] = {"cpu", "interp"};
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        json_t *reply = post(
            200, "/v1/runs",
            body(scale_source, "'device': '%s', 'args': {'by': 2}, 'inputs': {'x': {'blob': '%s'}}",
                 devices[i], input));
        EXPECT_JSON(reply, "shape", "{'M': 2, 'N': 3}");
        CLEANUP(http_reply_done) HttpReply output = download(string_at(reply, "outputs.y.blob"));
        cr_assert_eq(output.body.length, y.length);
        cr_expect_arr_eq(output.body.data, y.data, y.length);
    }
    const char *cut = upload(x.data, x.length - 1);
    expect_problem("POST", "/v1/runs", body(scale_source, "'inputs': {'x': {'blob': '%s'}}", cut),
                   400, "unreadable", "x");
}

Test(once, a_run_takes_the_tuned_configuration) {
    json_t *request = scale_request(4, "");
    EXPECT_JSON(post(200, "/v1/runs", request), "config", "{'T': 32}");
    tune(request);
    database_edit_results(&tunerd.folder, "config.T", "64");
    EXPECT_JSON(post(200, "/v1/runs", request), "config", "{'T': 64}");
}

Test(once, a_run_that_never_ends_times_out_or_goes_with_its_client) {
    expect_problem("POST", "/v1/runs", body(spin_source, "'seconds': 0.2"), 422, "timeout", "0.2");

    CLEANUP(freep) char *text = json_dumps(body(spin_source, "'seconds': 900"), 0);
    HttpCall call = {"POST", "/v1/runs", text, strlen(text), .give_up_ms = 500};
    CLEANUP(http_reply_done) HttpReply abandoned = daemon_http(&tunerd, call);
    cr_expect_eq(abandoned.status, 0);
    post(200, "/v1/runs", scale_request(1, ""));
}

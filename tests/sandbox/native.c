#include "tests/sandbox/native.h"

#include "base/npy.h"

static const char headers[] =
    "#define _GNU_SOURCE\n#include <errno.h>\n#include <fcntl.h>\n#include <netinet/in.h>\n"
    "#include <sched.h>\n#include <signal.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
    "#include <string.h>\n#include <sys/resource.h>\n#include <sys/socket.h>\n"
    "#include <sys/stat.h>\n#include <sys/un.h>\n#include <unistd.h>\n";

json_t *native_request(const char *before, const char *statements, int count) {
    return body(format("%s%s\n//@kernel k(y: tensor<i32>[%d])\nvoid k(int *y) {\n%s\n}\n", headers,
                       before, count, statements),
                "'language': 'c'");
}

const int32_t *native_run(const char *before, const char *statements, int count) {
    json_t *reply = post(200, "/v1/runs", native_request(before, statements, count));
    const char *path = format("/v1/blobs/%s", string_at(reply, "outputs.y.blob"));
    CLEANUP(http_reply_done) HttpReply file = daemon_http(&tunerd, (HttpCall){"GET", path});
    CLEANUP(diag_done) Diag diag = {0};
    NpyHeader header;
    int32_t *y = arena_array(&tunerd.folder.arena, int32_t, count);
    cr_assert_eq(npy_parse_header(file.body.data, file.body.length, &diag, &header), 0);
    cr_assert(header.count == count && npy_read(&header, file.body.data, ELEM_I32, &diag, y) == 0);
    return y;
}

/* Kernel Tuner's caches, T4 files and locks, plain or gzipped. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "client/formats/import.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    CLEANUP(closep) int fd = memfd_create("import", 0);
    fuzz_require(fd >= 0 && fd_write_all(fd, bytes, length) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(import_done) Import import = {0};
    int r = import_read(&import, fd, &(ImportOptions){"results.json"}, &diag);
    char *rest = fuzz_accepted(r, &diag) ? import.body.data : NULL;
    while (rest && *rest) {
        json_auto_t *line = json_loads(strsep(&rest, "\n"), 0, NULL);
        fuzz_require(json_is_object(line));
    }
    return 0;
}

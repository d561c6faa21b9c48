/* Files of target records. */
#include "compiler/front/records.h"

#include "compiler/target/record.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    TargetRecords records = {0};
    if (!fuzz_accepted(records_parse(&arena, (const char *)bytes, length, &diag, &records), &diag))
        return 0;
    vec_each (record, &records) {
        json_auto_t *document = target_describe((*record)->target);
        const Target *target = NULL;
        int r = records_select(&arena, records, records, (*record)->symbol, &diag, &target);
        fuzz_require(document && r == 0);
    }
    return 0;
}

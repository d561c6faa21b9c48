#include "daemon/migrate.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "store/copy.h"

static const char help[] =
    "Usage: tunerd migrate --from STORE --to STORE\n"
    "Copy a whole store into a new or empty one.\n"
    "Each is a SQLite file or a postgresql:// URL. Stop the daemons first. The source is only "
    "read,\n"
    "and the target gets everything or nothing.\n\n"
    "Options:\n"
    "  --from FILE|URL  the store, or the backup, to read\n"
    "  --to FILE|URL    the store to fill\n"
    "  --help           print this\n\n"
    "Example:\n"
    "  tunerd migrate --from store.db --to postgresql://tunerd@db.example.com/tunerd\n";

static bool is_flag(const char *word, const char *flag) {
    return starts_with(word, flag) && strcspn(word, "=") == strlen(flag);
}

int migrate_run(char *const *arguments, Diag *diag) {
    const char *from = NULL, *to = NULL;
    for (const char *word; (word = *arguments++);) {
        if (streq(word, "--help") || streq(word, "-h")) {
            fputs(help, stdout);
            return 0;
        }
        const char **place = is_flag(word, "--from") ? &from : is_flag(word, "--to") ? &to : NULL;
        int length = (int)strcspn(word, ":=");
        if (!place || *place)
            return diag_fail(diag, -EINVAL, "%.*s: %s; see tunerd migrate --help", length, word,
                             place ? "given twice" : "not a flag of migrate");
        *place = word[length] ? word + length + 1 : *arguments++;
        if (!*place || !**place || starts_with(*place, "--"))
            return diag_fail(diag, -EINVAL, "%.*s needs a value: a file or a URL", length, word);
    }
    if (!from || !to)
        return diag_fail(diag, -EINVAL, "migrate needs --from STORE and --to STORE");
    CopyCounts counts;
    int r = store_migrate(from, to, diag, &counts);
    if (r == 0)
        printf("Copied %lld rows, with %lld results.\n", (long long)counts.rows,
               (long long)counts.results);
    return r;
}

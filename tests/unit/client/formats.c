/* Other tuners' files and our own, read and written with no daemon. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/rng.h"
#include "client/formats/csv.h"
#include "client/formats/import.h"
#include "client/formats/layout.h"
#include "client/formats/lock.h"
#include "client/formats/peers.h"
#include "tests/support/expect.h"

#define HEAD                                                                          \
    "{'device_name': 'GPU 9', 'kernel_name': 'stencil', 'problem_size': [640, 480], " \
    "'tune_params_keys': ['block', 'kind'], 'tune_params': {}, 'objective': ['time'], 'cache': {"
#define ENTRIES                                                                      \
    "\n'8,a': {'block': 8, 'kind': 'a', 'time': 3.5, 'watts': NaN},"                 \
    "\n'16,a': {'block': 16, 'kind': 'a', 'time': 'CompilationFailedConfig'},"       \
    "\n'32,a': {'block': 32, 'kind': 'a', 'time': 0.1, '__error__': 'ErrorConfig'}," \
    "\n'64,a': {'block': 64, 'kind': 'a', 'time': Infinity, 'low': -Infinity},"      \
    "\n'8,}': {'block': 8, 'kind': 'NaN \\'}', 'time': 1.25e0, 'times': [1, 1.5]}"
#define CACHE HEAD ENTRIES "}\n}"
#define BEST "{'block': 8, 'kind': 'NaN \\'}'}"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define KERNEL "{'id': '" ID "', 'name': 'k', 'language': 'external', 'version': '1'}"
#define RESULT(n)                                                         \
    "{'kernel': '" ID "', 'name': 'k', 'device': 'd', 'shape': {'N': " #n \
    "}, 'config': {'T': 0.1}, 'time_ms': 2"
#define LOCK(version, results)                                                \
    "{'format': 'tunerd-lock', 'kernels': [" KERNEL "], 'results': [" results \
    "], 'version': " #version "}"

/* What an import of some bytes gave. */
typedef struct Reading {
    int error;
    Diag diag;
    Import import;
    json_t *lines;
} Reading;

static void reading_done(Reading *reading) {
    diag_done(&reading->diag);
    import_done(&reading->import);
    json_decref(reading->lines);
}

static Reading read_bytes(const void *bytes, size_t length) {
    CLEANUP(closep) int fd = memfd_create("import", 0);
    cr_assert(fd_write_all(fd, bytes, length) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    Reading reading = {.lines = json_array()};
    reading.error =
        import_read(&reading.import, fd, &(ImportOptions){"runs/Sum.v2.JSON.gz"}, &reading.diag);
    for (const char *line = text_string(&reading.import.body); *line; line = strchr(line, '\n') + 1)
        cr_assert_eq(
            json_array_append_new(reading.lines, json_loads(line, JSON_DISABLE_EOF_CHECK, NULL)),
            0);
    return reading;
}

/* Text that is written with ' for ". */
static Text quoted(const char *written) {
    Text text = {0};
    text_puts(&text, written);
    for (char *at = text.data; (at = strchr(at, '\''));)
        *at = '"';
    return text;
}

static Reading read_text(const char *written) {
    CLEANUP(text_done) Text text = quoted(written);
    return read_bytes(text.data, text.length);
}

static Text gzipped(const Text *text) {
    CLEANUP(closep) int fd = memfd_create("gz", 0);
    gzFile file = gzdopen(dup(fd), "w");
    gzwrite(file, text->data, text->length);
    gzclose(file);
    char bytes[4096];
    Text packed = {0};
    text_append(&packed, bytes, pread(fd, bytes, sizeof bytes, 0));
    return packed;
}

Test(formats, a_cache_gives_its_fastest_and_its_failures) {
    CLEANUP(reading_done) Reading read = read_text(CACHE);
    cr_assert_eq(read.error, 0, "%s", diag_message(&read.diag));
    EXPECT_JSON(read.lines, "0.kernel.name", "'stencil'");
    EXPECT_JSON(
        read.lines, "1.result",
        "{'device': 'GPU 9', 'shape': {'x': 640, 'y': 480}, 'time_ms': 1.25, 'config': " BEST "}");
    EXPECT_JSON(read.lines, "4.trial.status", "'compile_error'");
    EXPECT_JSON(read.lines, "5.trial",
                "{'config': {'block': 32, 'kind': 'a'}, 'status': 'crashed'}");
    cr_expect(json_array_size(read.lines) == 7 && read.import.warnings.count == 0);
}

Test(formats, a_cache_cut_anywhere_gives_its_whole_entries_or_nothing) {
    CLEANUP(text_done) Text text = quoted(CACHE);
    size_t whole = 0;
    for (size_t length = 0; length < text.length; length++) {
        bool ends_entry = length >= strlen(HEAD) && text.data[length - 1] == '}' &&
                          (text.data[length] == ',' || length == strlen(HEAD ENTRIES)) &&
                          text.data[length + 1] != ' ';
        whole += ends_entry && text.data[length - 2] != ',';
        CLEANUP(reading_done) Reading read = read_bytes(text.data, length);
        cr_assert_eq(read.error, length < strlen(HEAD) ? -EBADMSG : 0, "at %zu: %s", length,
                     diag_message(&read.diag));
        cr_assert_eq(json_array_size(read.lines), whole ? whole + 2 : 0, "at %zu", length);
        cr_assert_eq(read.import.warnings.count, read.error == 0, "at %zu", length);
    }
    cr_assert_eq(whole, 5);
}

Test(formats, the_way_a_file_was_saved_does_not_matter) {
    CLEANUP(reading_done) Reading plain = read_text(CACHE);
    CLEANUP(text_done) Text text = quoted("\xef\xbb\xbf" CACHE "\r\n");
    CLEANUP(text_done) Text packed = gzipped(&text);
    CLEANUP(text_done) Text wide = {0};
    text_puts(&wide, "\xff\xfe");
    for (int i = 0; i < 40000; i++) /* so that it takes several chunks */
        text_append(&wide, "\r", 2);
    for (size_t i = 3; i < text.length; i++)
        text_append(&wide, (char[]){text.data[i], 0}, 2);
    CLEANUP(text_done)
    Text sorted =
        quoted("{'cache': {" ENTRIES "}, 'device_name': 'GPU 9', 'kernel_name': 'stencil', "
               "'problem_size': [640, 480], 'tune_params_keys': ['kind', 'block']}");
    const Text *forms[] = {&text, &packed, &wide, &sorted};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        CLEANUP(reading_done) Reading read = read_bytes(forms[i]->data, forms[i]->length);
        cr_expect(json_equal(read.lines, plain.lines), "form %zu: %s", i, diag_message(&read.diag));
    }
    for (size_t length = 2; length < packed.length; length++) {
        CLEANUP(reading_done) Reading read = read_bytes(packed.data, length);
        cr_assert_eq(read.error, -EBADMSG, "a torn archive is no interrupted run, at %zu", length);
    }
}

Test(formats, t4_times_are_in_their_units_and_only_right_answers_win) {
    CLEANUP(reading_done)
    Reading read = read_text(
        "{'results': ["
        "{'configuration': {'U': 1}, 'measurements': [{'name': 'time', 'value': 0.004, 'unit': "
        "'s'}]},"
        "{'configuration': {'U': 2}, 'invalidity': 'correct', 'times': {'runtimes': [2000, 3000]}},"
        "{'configuration': {'U': 3}, 'invalidity': 'timeout', 'times': {'runtimes': [1]}},"
        "{'configuration': {'U': 4}, 'correctness': 0, 'times': {'runtimes': [1]}},"
        "{'configuration': {'U': 5}, 'measurements': [{'name': 'time', 'value': '3000', 'unit': "
        "''}]}"
        "], 'metadata': {'timeunit': 'Microseconds'}, 'schema_version': '1.0.0'}");
    EXPECT_JSON(read.lines, "0.kernel.name", "'Sum.v2'");
    EXPECT_JSON(read.lines, "1.result", "{'config': {'U': 2}, 'time_ms': 2.5}");
    EXPECT_JSON(read.lines, "4.trial", "{'config': {'U': 1}, 'status': 'ok', 'time_ms': 4}");
    EXPECT_JSON(read.lines, "6.trial.status", "'wrong'");
}

Test(formats, t4_that_was_tuned_for_something_else_gets_a_warning) {
    CLEANUP(reading_done)
    Reading read = read_text("{'results': [{'configuration': {'U': 1}, 'objectives': ['energy'], "
                             "'times': {'runtimes': [1]}}]}");
    cr_assert_eq(read.import.warnings.count, 1);
    EXPECT_CONTAINS(read.import.warnings.items[0], "its objective is energy");
}

Test(formats, a_torn_or_foreign_file_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"", "empty"},
        {"block,time\n8,1.5\n", "not a Kernel Tuner cache"},
        {"{'name': 'a package'}", "it is JSON, but not"},
        {"{'cache': {}}", "it is JSON, but not"},
        {"{'results': [1, 2]}", "it is JSON, but not"},
        {CACHE "{}", "line 7: expected the end of the file"},
        {HEAD "\n'8,a': {'block': 8, 'time': 1}}}",
         "line 2: an entry of the cache lacks the parameter kind"},
        {HEAD "\n'1,a': {'block': 1, 'kind': 'a', 'time': 1," ENTRIES
              ",\n'2,a': {'block' 2," ENTRIES,
         "line 8"},
        {HEAD "\n'8,a': {'block': 8, 'kind': 'a', 'time': 1e20}}}", "none of its 1 configurations"},
        {"{'results': [{'configuration': {}, 'times': {'runtimes': [1]}},", "cut short"},
        {"{'results': [{'configuration': {}}], 'schema_version': '2.0.0'}", "T4 of version 2"},
        {"{'results': [{'configuration': {}}], 'metadata': {'timeunit': 'cycles'}}",
         "\"cycles\" is not a unit"},
        {"{'results': [{'configuration': {}, 'invalidity': 'fine'}]}", "not an invalidity"},
        {LOCK(2, ""), "a lock of version 2"},
        {LOCK(1, RESULT(1) "}, " RESULT(1) "}"),
         "result 2 is damaged: an earlier one has the same key"},
        {LOCK(1, RESULT(1) ", 'artifact': '../x'}"), "not a SHA-256"},
        {LOCK(1, RESULT(1) ", 'artifact': '" ID "'}"), "result 1 is damaged"},
        {LOCK(1, RESULT(1) ", 'pin': 3}"), "\"pin\" is of the wrong type"},
        {LOCK(1, "\n<<<<<<< HEAD\n" RESULT(1) "}"), "line 2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(reading_done) Reading read = read_text(cases[i][0]);
        cr_expect(read.error < 0 && json_array_size(read.lines) == 0, "case %zu", i);
        EXPECT_CONTAINS(diag_message(&read.diag), cases[i][1]);
    }
}

Test(formats, too_many_trials_leave_the_fastest_and_a_fair_sample) {
    CLEANUP(trials_done) Trials trials = {0};
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *config = json_of("{'I': 0}");
    enum { COUNT = MOST_KEPT_TRIALS + 2000, LEADING = 4096 };
    for (int i = COUNT; i > 0; i--) {
        json_integer_set(json_object_get(config, "I"), i);
        trials_add(&trials, config, OUTCOME_OK, i, &diag);
    }
    trials_add(&trials, config, OUTCOME_OK, 1.5, &diag);
    trials_settle(&trials);
    cr_assert(trials.is_sample && trials.count == MOST_KEPT_TRIALS);
    int n_slow = 0;
    for (int i = 0; i < LEADING; i++) {
        cr_assert(i >= 1000 || trials.items[i].time_ms == i + 1);
        n_slow += 2 * trials.items[i].time_ms > COUNT;
    }
    cr_assert(n_slow > 1400 && n_slow < 1700, "%d", n_slow);
}

Test(formats, reals_come_back_exactly_and_are_spelled_as_python_does) {
    json_auto_t *values = json_of("[0.1, 100000.0, 1e16, 1e-5, 0.0001, -2.5e-7, 7]");
    CLEANUP(text_done) Text text = {0};
    layout_json(values, 0, 0, &text);
    cr_expect_str_eq(text.data, "[0.1, 100000.0, 1e+16, 1e-05, 0.0001, -2.5e-07, 7]");
    Rng rng = {1};
    for (int i = 0; i < 1000; i++)
        json_array_append_new(values,
                              json_real(rng_unit(&rng) * (double)(rng_next(&rng) >> i % 64)));
    text_done(&text);
    layout_json(values, 0, 1, &text);
    json_auto_t *back = json_loads(text.data, 0, NULL);
    cr_expect(json_equal(back, values));
}

Test(formats, a_lock_has_the_same_bytes_in_any_order_and_at_any_revision) {
    Text texts[2] = {0};
    for (int i = 0; i < 2; i++) {
        json_auto_t *results =
            json_of(i ? "[" RESULT(8) "}, " RESULT(128) ", 'revision': 7, 'job': 'a'}]"
                      : "[" RESULT(128) "}, " RESULT(8) ", 'created_at': 'then'}]");
        CLEANUP(lock_done) Lock lock = {json_of("[" KERNEL "]"), json_array()};
        json_object_set_new(json_array_get(lock.kernels, 0), "source", json_string("a\r\n\nb\n"));
        for (size_t k = 0; k < 2; k++)
            json_array_append_new(lock.results, lock_result(json_array_get(results, k)));
        lock_print(&lock, &texts[i]);
    }
    cr_expect_str_eq(texts[0].data, texts[1].data);
    CLEANUP(reading_done) Reading read = read_bytes(texts[0].data, texts[0].length);
    EXPECT_JSON(read.lines, "0.kernel.source", "'a\\r\\n\\nb\\n'");
    EXPECT_JSON(read.lines, "1.result", RESULT(8) "}");
    text_done(&texts[0]);
    text_done(&texts[1]);
}

Test(formats, a_reader_finds_the_winner_of_a_tie) {
    json_auto_t *kernel = json_of("{'dims': ['N'], 'space': {'T': [1, 2, 4, 8]}}");
    json_auto_t *result = json_of("{'name': 'k', 'device': 'd', 'shape': {'N': 9}, 'time_ms': 2, "
                                  "'config': {'T': 2, 'F': true}}");
    json_auto_t *trials =
        json_of("[{'config': {'T': 1, 'F': true}, 'status': 'ok', 'time_ms': 1.99},"
                " {'config': {'T': 2, 'F': true}, 'status': 'ok', 'time_ms': 2.2},"
                " {'config': {'T': 4, 'F': true}, 'status': 'wrong'}]");
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text cache = {0};
    CLEANUP(text_done) Text t4 = {0};
    Contest contest = contest_of(&arena, kernel, result, trials);
    cr_assert_eq(kernel_tuner_write(&contest, &diag, &cache), 0);
    t4_write(&contest, &t4);
    cr_expect_str_eq(cache.data + cache.length - 4, "}}\n}");
    json_auto_t *document = json_loads(cache.data, JSON_REJECT_DUPLICATES, NULL);
    EXPECT_JSON(document, "cache.True,1.times", "[1.99]");
    EXPECT_JSON(document, "cache.True,8.time", "'InvalidConfig'");
    for (int i = 0; i < 2; i++) {
        CLEANUP(reading_done)
        Reading read = read_bytes(i ? t4.data : cache.data, i ? t4.length : cache.length);
        EXPECT_JSON(
            read.lines, "1.result",
            "{'device': 'd', 'shape': {'N': 9}, 'time_ms': 2.0, 'config': {'T': 2, 'F': true}}");
        cr_expect_eq(json_array_size(read.lines), 5);
    }
}

Test(formats, text_stays_text_in_csv) {
    json_auto_t *results = json_of("[{'name': '=1+1', 'device': ' @x', 'shape': {'a,b': -3}, "
                                   "'workload': 'say \\'hi\\'\\n', 'verified': true},"
                                   " {'name': 'k', 'config': {'=T': '-2'}, 'time_ms': 0.5}]");
    CLEANUP(text_done) Text text = {0};
    csv_write(results, &text);
    cr_expect_str_eq(
        text.data,
        "name,device,\"shape.a,b\",cache,workload,config.=T,time_ms,default_time_ms,gflops,gbps,"
        "verified,stale,emulated,environment,kernel,artifact\r\n"
        "\"'=1+1\",\"' @x\",-3,,\"say \"\"hi\"\"\n\",,,,,,true,,,,,\r\n"
        "k,,,,,\"'-2\",0.5,,,,,,,,,\r\n");
}

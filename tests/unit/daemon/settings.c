#include "daemon/settings.h"

#include "tests/support/expect.h"
#include "tests/support/folder.h"
#include "tests/support/process.h"

static Folder folder;
static Settings settings;
static Diag diag;

static void set_up(void) {
    folder = folder_make();
}

static void tear_down(void) {
    settings_done(&settings);
    diag_done(&diag);
    folder_done(&folder);
}

TestSuite(settings, .init = set_up, .fini = tear_down);

static const char *const nothing[] = {NULL}, *const home[] = {"HOME=/home/me", NULL};

static int load(const char *const *flags, const char *const *env) {
    settings_done(&settings);
    settings = (Settings){0};
    return settings_load(&settings, flags, env, &diag);
}

static int load_file(const char *text) {
    return load(STRINGS("--config", folder_write(&folder, "t.conf", text)), home);
}

#define LOADS(call) cr_assert_eq(call, 0, "%s", diag_message(&diag))

static void expect_refusal(int r, const char *reason) {
    cr_expect_lt(r, 0, "not refused for: %s", reason);
    EXPECT_CONTAINS(diag_message(&diag), reason);
}

Test(settings, defaults) {
    LOADS(load(nothing, STRINGS("HOME=/home/me", "XDG_STATE_HOME=relative", "TUNERD_LISTEN=")));
    cr_expect_str_eq(settings.listen, "127.0.0.1:7150");
    cr_expect_str_eq(settings.store, "/home/me/.local/state/tunerd/store.db");
    cr_expect_null(settings.devices);
    cr_expect_eq(settings.exit_when_idle_seconds, 0);
    cr_expect_eq(settings.max_blob_bytes, 4LL << 30);
    LOADS(load(nothing, STRINGS("HOME=/home/me", "XDG_STATE_HOME=/state")));
    cr_expect_str_eq(settings.store, "/state/tunerd/store.db");
    expect_refusal(load(nothing, nothing), "--store");
}

Test(settings, a_flag_beats_a_variable_and_a_variable_the_file) {
    const char *path = folder_write(&folder, "t.conf", "listen=file\nstore=file\ndevices=file\n");
    LOADS(load(STRINGS("--listen", "first", "--listen=flag"),
               STRINGS("TUNERD_LISTEN=variable", "TUNERD_STORE=variable",
                       arena_format(&folder.arena, "TUNERD_CONFIG=%s", path))));
    cr_expect_str_eq(settings.listen, "flag");
    cr_expect_str_eq(settings.store, "variable");
    cr_expect_str_eq(settings.devices, "file");
}

Test(settings, a_file_as_people_save_it) {
    LOADS(load_file("\xef\xbb\xbf# a comment\r\n[Tunerd]\r\n"
                    "Listen = localhost:80 ; the web's\r\n"
                    "  store = \"/a folder/#1.db\"\r\n"
                    "\tEXIT_WHEN_IDLE: 2.5   # seconds\r\n\r\n"
                    "devices =\r\n"
                    "max-blob-size = 1.5 MiB"));
    cr_expect_str_eq(settings.listen, "localhost:80");
    cr_expect_str_eq(settings.store, "/a folder/#1.db");
    cr_expect_null(settings.devices);
    cr_expect_eq(settings.exit_when_idle_seconds, 2.5);
    cr_expect_eq(settings.max_blob_bytes, 3 << 19);
}

Test(settings, a_fault_in_the_file_names_its_line) {
    expect_refusal(load_file("\n\nlisen = x\n"),
                   "t.conf:3: lisen: no such setting; did you mean listen?");
    expect_refusal(load_file("store = x\nlisten\n"), "t.conf:2: expected NAME = VALUE");
    expect_refusal(load_file("[server]\nstore = x\n"), "[server]");
    expect_refusal(load_file("config = other\n"), "t.conf:1: config");
    expect_refusal(load_file("exit-when-idle = soon\n"), "t.conf:1: exit-when-idle: \"soon\"");
    expect_refusal(load_file(arena_format(&folder.arena, "store = %0999d\n", 0)), "longer than");
    expect_refusal(load(STRINGS("--config", folder_path(&folder, "absent")), home), "absent");
}

Test(settings, a_bad_flag_or_value_names_itself) {
    expect_refusal(load(STRINGS("--stor", "x"), home), "did you mean store?");
    expect_refusal(load(STRINGS("store.db"), home), "store.db: not a flag");
    expect_refusal(load(STRINGS("--store"), home), "--store needs a value");
    expect_refusal(load(STRINGS("--store", "--listen", "x"), home), "--store needs a value");
    expect_refusal(load(STRINGS("--exit-when-idle", "-1"), home), "--exit-when-idle: \"-1\"");
    expect_refusal(load(STRINGS("--exit-when-idle", "nan"), home), "--exit-when-idle: \"nan\"");
    expect_refusal(load(STRINGS("--max-blob-size", "9999999T"), home), "not a size");
    expect_refusal(load(nothing, STRINGS("TUNERD_LOG_LEVEL=loud")), "TUNERD_LOG_LEVEL: \"loud\"");
}

Test(settings, what_cannot_be_honoured_is_refused_without_showing_secrets) {
    expect_refusal(load(nothing, STRINGS("TUNERD_ADMIN_TOKEN=a secret")), "TUNERD_ADMIN_TOKEN");
    cr_expect_null(strstr(diag_message(&diag), "secret"));
    expect_refusal(load(nothing, STRINGS("TUNERD_ADMIN_TOKN=secret")), "did you mean admin-token");
    expect_refusal(load(STRINGS("--store", "mysql://me:secret@localhost/x"), home),
                   "mysql:// is not supported");
    cr_expect_null(strstr(diag_message(&diag), "secret"));
}

static int load_password(const char *store, const char *text) {
    return load(
        STRINGS("--store", store, "--store-password-file", folder_write(&folder, "password", text)),
        home);
}

Test(settings, a_password_file_completes_the_url_and_is_kept_from_workers) {
    LOADS(load_password("postgresql://me@db/tunerd", "\xef\xbb\xbf a&@\xc3\xa9\r\n"));
    cr_expect_str_eq(settings.store, "postgresql://me@db/tunerd?password=%20%61%26%40%C3%A9");
    cr_expect_str_eq(settings.sandbox.secrets[0], folder_path(&folder, "password"));
    LOADS(load_password("postgresql://db?sslmode=require", "a"));
    cr_expect_str_eq(settings.store, "postgresql://db?sslmode=require&password=%61");
    LOADS(load_password("postgresql://db?", "a\n"));
    cr_expect_str_eq(settings.store, "postgresql://db?password=%61");

    expect_refusal(load_password("store.db", "a"), "only a postgresql:// store");
    expect_refusal(load_password("postgresql://db", ""), "one line");
    expect_refusal(load_password("postgresql://db", "hidden\nmore\n"), "one line");
    cr_expect_null(strstr(diag_message(&diag), "hidden"));
}

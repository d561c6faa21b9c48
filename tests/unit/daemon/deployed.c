/* What deploy/ relies on: its config file, and the notices to a service manager. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "daemon/settings.h"
#include "tests/support/daemon.h"
#include "tests/support/expect.h"

/* The text of "(default ...)" if it is a value, and not a description; else "". */
static const char *default_in(Arena *arena, const char *help) {
    const char *start = strstr(help, "(default ");
    if (!start || strstr(help, "(default all)") || strchr(start, '$'))
        return "";
    start += strlen("(default");
    return arena_strndup(arena, start, strcspn(start, ")"));
}

Test(deployed, the_config_file_shows_every_setting_with_its_default_and_no_other) {
    CLEANUP(folder_done) Folder folder = {0};
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text file = {0};
    CLEANUP(text_done) Text help = {0};
    Arena *arena = &folder.arena;
    cr_assert_eq(file_read(in_checkout(&folder, "deploy/tunerd.conf"), SIZE_MAX, &diag, &file), 0);
    settings_print_help(&help);
    int n_settings = 0, n_shown = 0;
    for (char *rest = help.data, *line; (line = strsep(&rest, "\n"));) {
        if (!starts_with(line, "  --"))
            continue;
        const char *name = arena_strndup(arena, line + 4, strcspn(line + 4, " "));
        if (streq(name, "config") || streq(name, "help") || streq(name, "version"))
            continue;
        n_settings++;
        const char *shown = arena_format(arena, "\n#%s =%s\n", name, default_in(arena, line));
        cr_expect(strstr(file.data, shown) ||
                      strstr(file.data, arena_format(arena, "\n%s = ", name)),
                  "deploy/tunerd.conf lacks this line, and a comment above it:%s", shown);
    }
    for (char *rest = file.data, *line; (line = strsep(&rest, "\n"));)
        n_shown += *line && !starts_with(line, "# ") && !starts_with(line, "## ");
    cr_expect(n_settings > 0 && n_shown == n_settings, "%d of %d", n_shown, n_settings);
}

static void expect_notice(int fd, const char *start) {
    char notice[128] = {0};
    cr_assert_gt(recv(fd, notice, sizeof notice - 1, 0), 0);
    cr_expect(starts_with(notice, start), "%s is not %s", notice, start);
}

Test(deployed, a_service_manager_hears_of_the_start_a_reload_and_the_stop) {
    CLEANUP(daemon_done) TestDaemon daemon = {.folder = folder_make()};
    CLEANUP(closep) int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {AF_UNIX};
    int length =
        snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", daemon.folder.path);
    cr_assert(manager >= 0 && bind(manager, (struct sockaddr *)&address,
                                   offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0);
    setsockopt(manager, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){60}, sizeof(struct timeval));
    daemon_start(
        &daemon, STRINGS("--devices", "none"),
        STRINGS(arena_format(&daemon.folder.arena, "NOTIFY_SOCKET=@%s", daemon.folder.path)));
    expect_notice(manager, "READY=1");
    kill(daemon.pid, SIGHUP);
    expect_notice(manager, "RELOADING=1\nMONOTONIC_USEC=");
    expect_notice(manager, "READY=1");
    cr_assert_eq(daemon_stop(&daemon, SIGTERM), 0);
    expect_notice(manager, "STOPPING=1");
}

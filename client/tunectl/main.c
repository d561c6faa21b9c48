/* tunectl: the command line of tunerd. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "client/tunectl/commands.h"
#include "client/tunectl/headers.h"
#include "client/tunectl/terminal.h"

static void print_failure(const Cli *cli) {
    const Source *source = &cli->source;
    if (cli->diag.notes.count == 0 || !source->text) {
        say(stderr, STYLE_BAD, "tunectl: ");
        say(stderr, STYLE_PLAIN, "%s\n", diag_message(&cli->diag));
        return;
    }
    CLEANUP(text_done) Text notes = {0};
    headers_render_notes(source, &cli->diag, &notes);
    say(stderr, STYLE_PLAIN, "%s", text_string(&notes));
    if (source->lossy)
        say(stderr, STYLE_PLAIN, "note: %s is not UTF-8, which matters outside comments\n",
            source->path);
}

static int run(char *const *words) {
    CLEANUP(cli_done) Cli cli = {0};
    int r = commands_dispatch(&cli, words);
    if ((fflush(stdout) != 0 || ferror(stdout)) && r == 0)
        r = diag_fail(&cli.diag, -EIO, "cannot write to standard output: %s", strerror(errno));
    if (r < 0)
        print_failure(&cli);
    return r;
}

int main(int argc, char **argv) {
    switch (run(argv + (argc > 0))) {
    case 0:
        return EXIT_SUCCESS;
    case ERROR_USAGE:
        return 2;
    case ERROR_MISS:
        return 3;
    case ERROR_NO_DAEMON:
        return 4;
    case ERROR_SLOWER:
        return 5;
    case -EINTR:
        raise(SIGINT); /* a shell ends a loop or a script only if its command died so */
        return EXIT_FAILURE;
    default:
        return EXIT_FAILURE;
    }
}

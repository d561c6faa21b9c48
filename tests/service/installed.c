/* libtunerd as `meson install` leaves it, used as another project would. */
#include <stdlib.h>

#include "tests/support/daemon.h"
#include "tests/support/expect.h"

static const char program[] =
    "#include <stdio.h>\n"
    "#include <tunerd.h>\n"
    "int main(int argc, char **argv) {\n"
    "    Tunerd *client = tunerd_new();\n"
    "    int failed = argc < 2 || tunerd_set_address(client, argv[1]) || tunerd_devices(client);\n"
    "    printf(\"%s %s\\n\", tunerd_version(), tunerd_reply(client, NULL));\n"
    "    tunerd_free(client);\n"
    "    return failed;\n"
    "}\n";

/* Its arguments are the folder, the daemon, and the flags that the library needs of a program. */
static const char script[] =
    "set -e; cd \"$0\"\n"
    "meson install -C \"$TUNERD_TEST_BUILD\" --no-rebuild --quiet --tags libtunerd,devel --destdir "
    "\"$0/root\"\n"
    "export PKG_CONFIG_SYSROOT_DIR=\"$0/root\" PKG_CONFIG_PATH=$(dirname $(find \"$0\" -name "
    "tunerd.pc))\n"
    "cc -std=c99 -pedantic -Wall -Wextra -Werror $2 use.c $(pkg-config --cflags --libs tunerd) -o "
    "use\n"
    "c++ -fsyntax-only -x c++ use.c $(pkg-config --cflags tunerd)\n"
    "readelf -d use | grep -o 'libtunerd[^]]*'\n"
    "pkg-config --modversion tunerd\n"
    "library=$(find root -name 'libtunerd.so.*' -type f)\n"
    "nm -D --defined-only \"$library\" | sed -n 's/.* [TDB] \\([^@]*\\).*/\\1/p' | sort >exported\n"
    "grep -v '^ *\\(/\\*\\|\\*\\)' $(find root -name tunerd.h) | grep -o 'tunerd_[a-z_]*(' | tr -d "
    "'(' | sort -u | diff - exported\n"
    "LD_LIBRARY_PATH=$(dirname \"$library\") ./use \"unix:$0/nobody,$1\"\n";

Test(libtunerd, is_installed_for_other_programs_to_build_against) {
#ifdef __SANITIZE_ADDRESS__
    const char *flags = "-fsanitize=address,undefined";
#else
    const char *flags = "";
#endif
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    folder_write(&daemon.folder, "use.c", program);
    CLEANUP(outcome_done)
    Outcome done =
        process_run(STRINGS("sh", "-c", script, daemon.folder.path, daemon.url, flags), NULL);
    cr_assert_eq(done.status, 0, "%s%s", done.out.data, done.err.data);
    EXPECT_CONTAINS(done.out.data,
                    "libtunerd.so.0\n" TUNERD_VERSION "\n" TUNERD_VERSION " {\"items\":[{");
}

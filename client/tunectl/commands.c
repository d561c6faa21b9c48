/* The table of commands, their help, and the way from a command line to one of them. */
#include "client/tunectl/commands.h"

#include <stdio.h>
#include <string.h>

typedef struct Command {
    const char *name;
    int (*run)(Cli *cli);
    const char *operand; /* NULL if it takes none; in brackets if it may be left out */
    OptionSet options;
    const char *summary, *example, *details;
} Command;

#define SOURCE_OPTIONS (OPT(KERNEL) | OPT(LANGUAGE) | OPT(INCLUDE) | OPT(DEFINE) | OPT(FLAG))
#define KEY_OPTIONS                                                                                \
    (SOURCE_OPTIONS | OPT(SHAPE) | OPT(DEVICE) | OPT(TYPE) | OPT(ARG) | OPT(PIN) | OPT(WORKLOAD) | \
     OPT(CACHE))
#define VARIANT_OPTIONS (SOURCE_OPTIONS | OPT(SHAPE) | OPT(TYPE) | OPT(CONFIG) | OPT(SCHEDULE))

static const Command commands[] = {
    {"tune", command_tune, "FILE",
     KEY_OPTIONS | OPT(SHAPES) | OPT(IN) | OPT(EXPECT) | OPT(TRIALS) | OPT(SECONDS) |
         OPT(TRIAL_SECONDS) | OPT(STRATEGY) | OPT(SEED) | OPT(PRIORITY) | OPT(RTOL) | OPT(VERIFY) |
         OPT(NO_CROSS_CHECK) | OPT(FORCE) | OPT(NEAREST),
     "Find a kernel's fastest verified variant for a shape",
     "gemm.tile --shape M=1024,N=1024,K=1024",
     "The cache answers if it can. Tensors without --in hold seeded random data.\n"
     "--shapes, and --shape or --device repeated, make a sweep; --device all is every class.\n"
     "With --nearest it does not wait: it queues the job and says what to use meanwhile."},
    {"best", command_best, "FILE_OR_NAME",
     KEY_OPTIONS | OPT(NEAREST) | OPT(AS_OF) | OPT(ENVIRONMENT), "Look a result up in the cache",
     "gemm --shape M=1024,N=1024,K=1024",
     "A name means the newest kernel of that name. A miss gives exit status 3."},
    {"lookup", command_lookup, "FILE", 0, "Look many keys up at one revision", "keys.json",
     "FILE is {\"keys\": [{\"kernel\": ..., \"shape\": {...}}, ...]}. Any miss gives exit status "
     "3."},
    {"check", command_check, "FILE", SOURCE_OPTIONS, "Report the errors in a file of kernels",
     "gemm.tile", "C, CUDA C, HIP and intrinsics are also put to the daemon's compiler."},
    {"run", command_run, "FILE",
     VARIANT_OPTIONS | OPT(DEVICE) | OPT(ARG) | OPT(IN) | OPT(OUT) | OPT(TIMEOUT),
     "Run a kernel once on your data", "axpy.tile --in x=x.npy,y=y.npy --arg a=2 --out y=sum.npy",
     "It uses --config, else the tuned configuration, else the default. Dimensions come\n"
     "from the files and from --shape. Tensors without --in start as zeros.\n"
     "--device interp is the reference interpreter."},
    {"compile", command_compile, "FILE",
     VARIANT_OPTIONS | OPT(TARGET) | OPT(TARGETS) | OPT(EMIT) | OPT(LINE_INFO) | OPT(OUTPUT),
     "Build one variant for any target", "gemm.tile --target x86-64-v4 --emit asm -o gemm.s",
     "Without -o the code goes to standard output. With several targets, -o is a folder.\n"
     "--targets without --target builds for each of its records."},
    {"export", command_export, "[FILE_OR_NAME]",
     (KEY_OPTIONS & ~OPT(ARG)) | OPT(FORMAT) | OPT(LOCK) | OPT(ARTIFACTS) | OPT(FUNCTION) |
         OPT(OUTPUT),
     "Write results out: as a C library, as a lock, or for other tools",
     "gemm.tile --format c -o lib",
     "It takes every result that agrees with the options, from the daemon or from --lock.\n"
     "A library needs neither the daemon nor LLVM. From a daemon it is for one kernel on one\n"
     "class of devices; from --lock and --artifacts, for all that the lock has."},
    {"import", command_import, "FILE", OPT(NAME) | OPT(DEVICE) | OPT(SHAPE),
     "Take in a Kernel Tuner cache, a T4 file or a lock", "cache.json.gz --shape N=1000000",
     "The results are served as unverified, seed later searches, and never replace one that\n"
     "was measured here. The options name the kernel, device and shape of another tuner's file."},
    {"compare", command_compare, "FILE",
     SOURCE_OPTIONS | OPT(LOCK) | OPT(ARTIFACTS) | OPT(MAX_SLOWDOWN) | OPT(RETUNE) | OPT(SHAPE) |
         OPT(TYPE) | OPT(DEVICE) | OPT(WORKLOAD) | OPT(ARG) | OPT(IN) | OPT(EXPECT) | OPT(RTOL) |
         OPT(VERIFY) | OPT(NO_CROSS_CHECK) | OPT(TRIALS) | OPT(SECONDS) | OPT(TRIAL_SECONDS),
     "Time a lock's artifacts against the kernel as it is now",
     "gemm.tile --lock tuning.lock --artifacts artifacts --max-slowdown 3%",
     "It takes each of the kernel's results whose device the daemon has, or those that agree with\n"
     "--shape, --type, --device and --workload. A slowdown gives exit status 5."},
    {"plan", command_plan, "FILE",
     SOURCE_OPTIONS | OPT(SHAPE) | OPT(TYPE) | OPT(ARG) | OPT(DEVICES) | OPT(MEMORY) | OPT(LINK) |
         OPT(DEVICE) | OPT(TRIALS) | OPT(SECONDS) | OPT(TRIAL_SECONDS),
     "Choose the @cluster super-tile for several devices",
     "gemm.tile --shape M=65536,N=65536,K=65536 --devices 8 --memory 80GiB --link 25GB/s",
     "It tunes a step's work on --device for each candidate that may win, and models the rest."},
    {"devices", command_devices, NULL, 0, "List the daemon's devices"},
    {"targets", command_targets, "[TARGET]", OPT(TARGETS),
     "List what kernels can be compiled for, or show one target", "gfx942:xnack-",
     "With --targets it checks that file, and lists its records."},
    {"nodes", command_nodes, NULL, 0, "List the nodes that share the store"},
    {"kernels", command_kernels, NULL, 0, "List the kernels that the daemon knows"},
    {"jobs", command_jobs, NULL, 0, "List tuning jobs"},
    {"queues", command_queues, NULL, OPT(DEVICE), "Count the jobs in flight, by class of device"},
    {"job", command_job, "ID", OPT(FOLLOW), "Explain a job, or follow it to its end"},
    {"cancel", command_cancel, "ID", 0, "Cancel a job"},
    {"results", command_results, NULL, OPT(DEVICE), "List the current results"},
    {"misses", command_misses, NULL, OPT(DEVICE), "List the lookups that missed, by demand"},
    {"submit", command_submit, "FILE", OPT(NEAREST), "Queue a request that is written as JSON",
     "request.json", "It prints the job's id."},
    {"ask", command_ask, "ID", OPT(AT_ONCE), "Take trials of a job that you measure", NULL,
     "It prints a trial's id and configuration on each line, and nothing once the job has ended."},
    {"tell", command_tell, "ID", OPT(TRIAL) | OPT(TIME_MS) | OPT(ERROR),
     "Report a trial that you have measured", "$job --trial 3 --time-ms 1.25"},
    {"drain", command_drain, "DEVICE", 0, "Have a device take no more work", "cuda:1",
     "It passes its job to another device of its class, or else finishes it."},
    {"resume", command_resume, "DEVICE", 0, "Have a drained device take work again", "cuda:1"},
    {"token", command_token, "ACTION [NAME_OR_ID]",
     OPT(ROLE) | OPT(EXPIRES) | OPT(TOP_PRIORITY) | OPT(MAX_JOBS) | OPT(MAX_DEVICE_SECONDS) |
         OPT(MAX_BYTES),
     "Create, list, revoke or show tokens", "create ci --role tune --project vision --expires 90d",
     "ACTION is `create NAME`, which prints the token, `revoke ID`, `list`, or `show`\n"
     "for the token in use. All but the last need the role admin."},
    {"projects", command_projects, NULL, 0, "List the projects, with what they use"},
    {"audit", command_audit, NULL, OPT(BY) | OPT(LAST), "Show who changed what, newest first",
     "--project vision --last 200"},
    {"backup", command_backup, "FILE", 0, "Copy the daemon's store while it runs",
     "store-backup.db",
     "FILE becomes a SQLite store that only you can read; - is standard output.\n"
     "It needs the role admin."},
    {"stop", command_stop, NULL, 0, "Stop the private daemon", NULL,
     "Its jobs resume when it next starts."},
};

static void describe_program(Text *out) {
    text_puts(out, "Usage: tunectl COMMAND [OPTION...]\n"
                   "Tunes compute kernels through a tunerd daemon.\n\nCommands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        text_printf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    text_puts(out, "\nOptions of every command:\n");
    options_describe(COMMON_OPTIONS, out);
    text_puts(out,
              "\nThe daemon is the one at --server or TUNERD_URL, with the token in TUNERD_TOKEN.\n"
              "With neither, tunectl starts a private one, which exits when it is idle.\n"
              "\nExit status: 0 done, 1 the kernel or job failed, 2 wrong usage, 3 cache miss,\n"
              "4 no daemon, 5 slower. `tunectl COMMAND --help` describes a command.\n");
}

static void describe_command(const Command *command, Text *out) {
    text_printf(out, "Usage: tunectl %s %s%s[OPTION...]\n%s.\n", command->name,
                command->operand ? command->operand : "", command->operand ? " " : "",
                command->summary);
    if (command->details)
        text_printf(out, "%s\n", command->details);
    text_puts(out, "\nOptions:\n");
    options_describe((command->options | COMMON_OPTIONS) & ~OPT(VERSION), out);
    if (command->example)
        text_printf(out, "\nExample:\n  tunectl %s %s\n", command->name, command->example);
}

static int print_help(const Command *command) {
    CLEANUP(text_done) Text help = {0};
    if (command)
        describe_command(command, &help);
    else
        describe_program(&help);
    fputs(text_string(&help), stdout);
    return 0;
}

static int misuse(Cli *cli, const Command *command) {
    return diag_fail(&cli->diag, ERROR_USAGE, "%s\nSee `tunectl %s%s--help`.",
                     diag_message(&cli->diag), command ? command->name : "", command ? " " : "");
}

static int find_command(Cli *cli, const char *name, const Command **ret_command) {
    Suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (streq(name, commands[i].name)) {
            *ret_command = &commands[i];
            return 0;
        }
        suggestion_offer(&suggestion, commands[i].name);
    }
    diag_set(&cli->diag, "there is no command \"%s\"", name);
    if (suggestion.best)
        diag_set(&cli->diag, "%s; did you mean \"%s\"?", cli->diag.message, suggestion.best);
    return misuse(cli, NULL);
}

static int take_operand(Cli *cli, const Command *command) {
    const char *const *operands = cli->options.operands.items;
    int count = cli->options.operands.count, wanted = command->operand ? 2 : 1;
    /* A second operand may always be left out, and is the command's to read. */
    int most = wanted + (command->operand && strchr(command->operand, ' '));
    if (count > most) {
        diag_set(&cli->diag, "%s does not know what to do with \"%s\"", command->name,
                 operands[most]);
        return misuse(cli, command);
    }
    if (count < wanted && command->operand && *command->operand == '[')
        return 0;
    if (count < wanted || !*operands[count - 1]) {
        diag_set(&cli->diag, "%s needs its %s", command->name, command->operand);
        return misuse(cli, command);
    }
    cli->operand = command->operand ? operands[1] : NULL;
    return 0;
}

int commands_dispatch(Cli *cli, char *const *words) {
    bool wants_help = *words && streq(*words, "help");
    words += wants_help;
    const char *name = options_first_operand(words);
    const Command *command = NULL;
    int r = name ? find_command(cli, name, &command) : 0;
    if (r < 0)
        return r;
    OptionSet allowed = COMMON_OPTIONS | (command ? command->options : 0);
    cli->options.takes_any_shape =
        command && (command->run == command_best || command->run == command_export ||
                    command->run == command_import);
    cli->options.swept = allowed & OPT(SHAPES) ? OPT(SHAPE) | OPT(DEVICE) : 0;
    if (options_parse(&cli->options, words, allowed, &cli->diag) < 0)
        return misuse(cli, command);
    if (wants_help || cli_has(cli, OPT_HELP))
        return print_help(command);
    if (cli_has(cli, OPT_VERSION)) {
        printf("tunectl %s\n", tunerd_version());
        return 0;
    }
    if (!command) {
        CLEANUP(text_done) Text help = {0};
        describe_program(&help);
        return diag_fail(&cli->diag, ERROR_USAGE, "a command is needed\n\n%.*s",
                         (int)help.length - 1, help.data);
    }
    r = take_operand(cli, command);
    return r < 0 ? r : command->run(cli);
}

#include "client/tunectl/request.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/json.h"
#include "base/npy.h"
#include "client/tunectl/headers.h"

/* What comes from a pipe is held in memory; a file is mapped, and may have any size. */
static const size_t PIPE_BYTES = (size_t)1 << 31;

static int add_flags(Cli *cli, Option option, const char *prefix, json_t *flags) {
    size_t i;
    json_t *word;
    json_array_foreach (cli->options.values[option], i, word)
        if (json_array_append_new(flags, json_sprintf("%s%s", prefix, json_string_value(word))) < 0)
            return diag_fail(&cli->diag, ERROR_USAGE, "--%s takes UTF-8 text", option_name(option));
    return 0;
}

static int add_foreign(Cli *cli, const char *language) {
    json_t *flags = cli_keep(cli, json_array());
    int r = add_flags(cli, OPT_DEFINE, "-D", flags);
    if (r < 0 || (r = add_flags(cli, OPT_FLAG, "", flags)) < 0 ||
        (r = headers_collect(&cli->source, cli->options.values[OPT_INCLUDE], flags, &cli->diag)) <
            0)
        return r;
    return json_object_update_new(cli->program,
                                  json_pack("{s:s, s:o, s:O}", "language", language, "files",
                                            headers_to_files(&cli->source), "options", flags));
}

static int read_program(Cli *cli) {
    int r = source_read(&cli->source, cli->operand, &cli->diag);
    if (r < 0)
        return r == -E2BIG || r == -EILSEQ ? r : ERROR_USAGE;
    cli->program = cli_keep(cli, json_pack("{s:O}", "source", cli->source.text));
    const char *language =
        options_text(&cli->options, OPT_LANGUAGE) ?: source_language(cli->operand);
    if (language && !streq(language, "tile"))
        return add_foreign(cli, language);
    if (cli_has(cli, OPT_INCLUDE) || cli_has(cli, OPT_DEFINE) || cli_has(cli, OPT_FLAG))
        return diag_fail(&cli->diag, ERROR_USAGE,
                         "-I, -D and --flag are for a .c, .cu or .hip file, or go with --language");
    return 0;
}

static json_t *source_request(Cli *cli, const char *name) {
    json_t *request = cli_keep(cli, json_copy(cli->program));
    if (name)
        json_object_set_new(request, "name", json_text(name));
    return request;
}

int request_check(Cli *cli, bool compiles, json_t **ret_kernels) {
    int r = read_program(cli);
    if (r < 0 || (r = cli_connect(cli)) < 0)
        return r;
    json_t *request = source_request(cli, options_text(&cli->options, OPT_KERNEL)), *list;
    if (compiles)
        json_object_set_new(request, "compile", json_true());
    r = cli_reply(cli, tunerd_check(cli->client, cli_dump(cli, request)), &list);
    if (r < 0)
        return r;
    *ret_kernels = json_object_get(list, "items");
    return 0;
}

int request_kernel(Cli *cli, json_t **ret_kernel) {
    json_t *kernels, *kernel;
    int r = request_check(cli, false, &kernels);
    if (r < 0)
        return r;
    if (json_array_size(kernels) == 0)
        return diag_fail(&cli->diag, -EINVAL, "%s has no kernel", cli->operand);
    if (json_array_size(kernels) == 1) {
        *ret_kernel = json_array_get(kernels, 0);
        return 0;
    }
    CLEANUP(text_done) Text names = {0};
    size_t i;
    json_array_foreach (kernels, i, kernel)
        text_printf(&names, "%s%s", i ? ", " : "", json_get_string(kernel, "name", "?"));
    return diag_fail(&cli->diag, ERROR_USAGE, "%s has several kernels; pick one with --kernel: %s",
                     cli->operand, text_string(&names));
}

/* The name of a kernel that clients measure may have dots, as in "ops.attention". */
static bool names_a_file(const char *operand) {
    struct stat status;
    return strchr(operand, '/') || streq(operand, "-") || source_language(operand) ||
           (strchr(operand, '.') && stat(operand, &status) == 0);
}

int request_kernel_or_name(Cli *cli, json_t **ret_kernel) {
    if (names_a_file(cli->operand) || cli_has(cli, OPT_KERNEL))
        return request_kernel(cli, ret_kernel);
    *ret_kernel = cli_keep(cli, json_pack("{s:o}", "id", json_text(cli->operand)));
    return cli_connect(cli);
}

typedef struct Contents {
    void *bytes;
    size_t length;
    Text piped; /* holds the bytes, unless they are mapped */
} Contents;

static void contents_done(Contents *contents) {
    if (contents->bytes && !contents->piped.data)
        munmap(contents->bytes, contents->length);
    text_done(&contents->piped);
}

static int contents_read(Contents *contents, const char *path, Diag *diag) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
        void *bytes =
            fd < 0 ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (bytes != MAP_FAILED) {
            *contents = (Contents){.bytes = bytes, .length = status.st_size};
            return 0;
        }
    }
    int r = file_read(path, PIPE_BYTES, diag, &contents->piped);
    contents->bytes = contents->piped.data;
    contents->length = contents->piped.length;
    return r;
}

/* The header is checked here as well as in the daemon, so that a message can name the file. */
static int upload(Cli *cli, const char *path, json_t **ret_data) {
    CLEANUP(contents_done) Contents file = {0};
    if (contents_read(&file, path, &cli->diag) < 0)
        return ERROR_USAGE;
    NpyHeader header;
    json_t *blob;
    int r = npy_parse_header(file.bytes, file.length, &cli->diag, &header);
    if (r >= 0)
        r = cli_reply(cli, tunerd_upload(cli->client, file.bytes, file.length), &blob);
    if (r < 0)
        return diag_fail(&cli->diag, r, "%s: %s", path, diag_message(&cli->diag));
    *ret_data = json_pack("{s:s}", "blob", json_get_string(blob, "sha256", ""));
    return 0;
}

/* NULL unless the text is a whole "fill:VALUE" or "uniform:LOW:HIGH". */
static json_t *parse_generator(const char *text) {
    CLEANUP(freep) char *copy = xstrdup(text);
    char *rest = copy;
    if (streq(strsep(&rest, ":"), "fill"))
        return json_pack("{s:o}", "fill", parse_number(rest));
    json_auto_t *low = parse_number(strsep(&rest, ":"));
    json_auto_t *high = rest ? parse_number(rest) : NULL;
    return json_pack("{s:[O, O]}", "uniform", low, high);
}

static int read_data(Cli *cli, const char *text, json_t **ret_data) {
    if (!starts_with(text, "fill:") && !starts_with(text, "uniform:"))
        return upload(cli, text, ret_data);
    *ret_data = parse_generator(text);
    return *ret_data ? 0
                     : diag_fail(&cli->diag, ERROR_USAGE,
                                 "\"%s\" is neither fill:NUMBER nor uniform:LOW:HIGH", text);
}

static int add_data(Cli *cli, Option option, const char *member, json_t *request) {
    if (!cli_has(cli, option))
        return 0;
    json_t *tensors = json_object(), *text, *data;
    json_object_set_new(request, member, tensors);
    const char *name;
    json_object_foreach (cli->options.values[option], name, text) {
        int r = read_data(cli, json_string_value(text), &data);
        if (r < 0)
            return diag_fail(&cli->diag, r, "--%s %s: %s", option_name(option), name,
                             diag_message(&cli->diag));
        json_object_set_new(tensors, name, data);
    }
    return 0;
}

int request_build(Cli *cli, json_t **ret_kernel, json_t **ret_request) {
    json_t *kernel;
    int r = request_kernel(cli, &kernel);
    if (r < 0)
        return r;
    json_t *request = source_request(cli, json_get_string(kernel, "name", NULL));
    options_fill_request(&cli->options, request);
    if ((r = add_data(cli, OPT_IN, "inputs", request)) < 0 ||
        (r = add_data(cli, OPT_EXPECT, "expect", request)) < 0)
        return r;
    *ret_kernel = kernel;
    *ret_request = request;
    return 0;
}

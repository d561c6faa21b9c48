#include "tests/emulator/machine/script.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

void script_refuse(const char *variable, const char *value) {
    fprintf(stderr, "emulator: %s cannot hold '%s'\n", variable, value);
    abort();
}

const char *script_text(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static int64_t read_number(const char *variable, const char *text) {
    int64_t value;
    if (!text || !parse_int64(text, &value) || value < 0)
        script_refuse(variable, text ? text : "");
    return value;
}

int64_t script_number(const char *variable, int64_t otherwise) {
    const char *text = script_text(variable);
    return text ? read_number(variable, text) : otherwise;
}

bool script_file_exists(const char *variable) {
    const char *path = script_text(variable);
    return path && access(path, F_OK) == 0;
}

static GpuEntry read_entry(char *text) {
    GpuEntry entry = {0};
    snprintf(entry.processor, sizeof entry.processor, "%s", strsep(&text, ":"));
    for (char *value; (value = strsep(&text, ":"));) {
        const char *key = strsep(&value, "=");
        if (streq(key, "sms"))
            entry.multiprocessors = read_number("EMULATED_GPUS", value);
        else if (streq(key, "memory"))
            entry.memory_mib = read_number("EMULATED_GPUS", value);
        else if (value && streq(key, "name"))
            snprintf(entry.name, sizeof entry.name, "%s", value);
        else if (value && streq(key, "mig"))
            snprintf(entry.mig, sizeof entry.mig, "%s", value);
        else if (value && streq(key, "card"))
            snprintf(entry.card, sizeof entry.card, "%s", value);
        else if (streq(key, "partitions"))
            entry.partitions = read_number("EMULATED_GPUS", value);
        else if (value && streq(key, "pci") && !value[strspn(value, "0123456789abcdefABCDEFx")])
            entry.pci_id = strtol(value, NULL, 16);
        else if (streq(key, "no-l2"))
            entry.hides_l2 = true;
        else if (streq(key, "sramecc+") || streq(key, "sramecc-"))
            entry.sramecc = key[strlen("sramecc")];
        else if (streq(key, "xnack+") || streq(key, "xnack-"))
            entry.xnack = key[strlen("xnack")];
        else
            script_refuse("EMULATED_GPUS", key);
    }
    return entry;
}

int script_gpus(const char *prefix, GpuEntry ret_entries[SCRIPT_MAX_GPUS]) {
    const char *list = script_text("EMULATED_GPUS");
    if (!list)
        return 0;
    CLEANUP(freep) char *copy = xstrdup(list);
    int count = 0;
    for (char *rest = copy, *text; (text = strsep(&rest, ","));) {
        text += strspn(text, " ");
        if (!starts_with(text, prefix))
            continue;
        if (count == SCRIPT_MAX_GPUS)
            script_refuse("EMULATED_GPUS", list);
        ret_entries[count++] = read_entry(text);
    }
    return count;
}

int script_launch_fault(const char *module) {
    static int64_t launches;
    const char *fault = script_text("EMULATED_FAULT"), *once = script_text("EMULATED_FAULT_ONCE");
    if (!fault)
        return 0;
    CLEANUP(freep) char *copy = xstrdup(fault);
    char *text = copy;
    const char *what = strsep(&text, ":");
    int error = streq(what, "hang") ? SCRIPT_HANG : read_number("EMULATED_FAULT", what);
    int64_t nth = read_number("EMULATED_FAULT", strsep(&text, ":"));
    if ((text && !strstr(module, text)) || ++launches != nth || (once && unlink(once) < 0))
        return 0;
    return error;
}

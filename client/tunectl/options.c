#include "client/tunectl/options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct OptionInfo {
    const char *name;
    ValueKind kind;
    const char *placeholder, *member, *help;
} OptionInfo;

#define AS_INFO(id, ...) [OPT_##id] = {__VA_ARGS__},
static const OptionInfo option_info[OPT_COUNT] = {OPTIONS(AS_INFO)};

static const char letters[OPT_COUNT] = {
    [OPT_INCLUDE] = 'I', [OPT_DEFINE] = 'D', [OPT_OUTPUT] = 'o', [OPT_HELP] = 'h'};

static const char *const wanted_values[VALUE_FILES + 1] = {
    [VALUE_INTEGER] = "a whole number",
    [VALUE_COUNT] = "a whole number from 1",
    [VALUE_AMOUNT] = "a number that is not negative",
    [VALUE_BYTES] = "a size such as 4096, 512M or 80GiB",
    [VALUE_RATE] = "bytes a second, such as 25e9 or 25GB/s",
    [VALUE_SHARE] = "a percentage such as 3%",
    [VALUE_INTEGERS] = "a whole number",
    [VALUE_NUMBERS] = "a finite number, true or false",
};

const char *option_name(Option option) {
    return option_info[option].name;
}

size_t name_length(const char *text) {
    size_t length = 0;
    while (text[length] == '_' || isalpha((unsigned char)text[length]) ||
           (length > 0 && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

json_t *parse_number(const char *text) {
    int64_t whole;
    if (parse_int64(text, &whole) && !streq(text, "-0"))
        return json_integer(whole);
    char *end;
    double real = strtod(text, &end);
    return end == text || *end ? NULL : json_real(real);
}

json_t *parse_whole(const char *text) {
    json_auto_t *number = parse_number(text);
    if (!json_is_real(number))
        return TAKE(number);
    double real = json_real_value(number);
    return real == trunc(real) && fabs(real) < 0x1p53 ? json_integer((json_int_t)real) : NULL;
}

static json_t *at_least(json_t *number, double least) {
    if (json_number_value(number) >= least)
        return number;
    json_decref(number);
    return NULL;
}

static json_t *parse_size(const char *text, int kilo) {
    int64_t bytes;
    return parse_bytes(text, kilo, &bytes) ? json_integer(bytes) : NULL;
}

/* Links are rated in powers of 1000, and often in bits, which must not pass for bytes. */
static json_t *parse_rate(const char *text) {
    CLEANUP(freep) char *size = xstrdup(text);
    char *end = strchrnul(size, '/');
    if ((*end && strcasecmp(end, "/s") != 0) || (end > size && end[-1] == 'b'))
        return NULL;
    *end = '\0';
    return parse_size(size, 1000);
}

/* The sign is needed: a bare 0.5 could be meant either way. */
static json_t *parse_share(const char *text) {
    char *end;
    double percent = strtod(text, &end);
    bool has_unit = streq(end + strspn(end, " "), "%") || (!*end && percent == 0);
    return end > text && has_unit && percent >= 0 ? json_real(percent / 100) : NULL;
}

static json_t *parse_choice(const char *choices, const char *text) {
    for (const char *at = choices; *at; at += *at == '|') {
        size_t length = strcspn(at, "|");
        if (strlen(text) == length && strncasecmp(at, text, length) == 0)
            return json_stringn(at, length);
        at += length;
    }
    return NULL;
}

static json_t *parse_value(const OptionInfo *info, const char *text) {
    bool is_true = strcasecmp(text, "true") == 0, is_bool = is_true || !strcasecmp(text, "false");
    switch (info->kind) {
    case VALUE_NONE:
        return json_true();
    case VALUE_CHOICE:
        return parse_choice(info->placeholder, text);
    case VALUE_INTEGER:
        return parse_whole(text);
    case VALUE_COUNT:
        return at_least(parse_whole(text), 1);
    case VALUE_AMOUNT:
        return at_least(parse_number(text), 0);
    case VALUE_BYTES:
        return parse_size(text, 1024);
    case VALUE_RATE:
        return parse_rate(text);
    case VALUE_SHARE:
        return parse_share(text);
    case VALUE_INTEGERS:
        return is_bool ? json_boolean(is_true) : parse_whole(text);
    case VALUE_NUMBERS:
        return is_bool ? json_boolean(is_true) : parse_number(text);
    case VALUE_SCALARS: {
        json_t *number = is_bool ? json_boolean(is_true) : parse_whole(text);
        return number ? number : json_string(text);
    }
    default:
        /* Only what goes into a request has to be UTF-8; a path may be any bytes. */
        return info->member ? json_string(text) : json_string_nocheck(text);
    }
}

/* `label` is the option, or the option and a name in its list; `old` is its value so far. */
static int read_value(const OptionInfo *info, const char *label, const char *text,
                      const json_t *old, Diag *diag, json_t **ret_value) {
    json_auto_t *value = parse_value(info, text);
    const char *wanted = info->kind == VALUE_CHOICE ? info->placeholder : wanted_values[info->kind];
    if (!value)
        return diag_fail(diag, -EINVAL, "--%s takes %s, not \"%s\"", label,
                         wanted ? wanted : "UTF-8 text", text);
    if (old && !json_equal(old, value))
        return diag_fail(diag, -EINVAL, "--%s is given twice, with different values", label);
    *ret_value = TAKE(value);
    return 0;
}

static const char *skip_space(const char *text) {
    return text + strspn(text, " \t\r\n");
}

/* The text after "NAME =", or NULL if it does not start so. */
static const char *after_name(const char *text) {
    size_t length = name_length(text);
    const char *sign = skip_space(text + length);
    return length > 0 && *sign == '=' ? sign + 1 : NULL;
}

/* A file's name may hold a comma, so there an item ends only where another starts. */
static const char *item_end(const OptionInfo *info, const char *item) {
    const char *end = strchrnul(item, ',');
    while (info->kind == VALUE_FILES && *end && end[1] && !after_name(skip_space(end + 1)))
        end = strchrnul(end + 1, ',');
    return end;
}

static int add_item(Arena *arena, const OptionInfo *info, char *item, json_t *list, Diag *diag) {
    for (char *end = item + strlen(item); end > item && isspace((unsigned char)end[-1]); end--)
        end[-1] = '\0';
    const char *text = after_name(item);
    if (!text || !*text)
        return diag_fail(diag, -EINVAL, "--%s takes %s, not \"%s\"", info->name, info->placeholder,
                         item);
    const char *name = arena_strndup(arena, item, name_length(item));
    json_t *value;
    int r = read_value(info, arena_format(arena, "%s %s", info->name, name), skip_space(text),
                       json_object_get(list, name), diag, &value);
    if (r == 0)
        json_object_set_new(list, name, value);
    return r;
}

static int add_texts(Arena *arena, const OptionInfo *info, const char *text, json_t *list,
                     Diag *diag) {
    char *rest = arena_strdup(arena, text);
    for (const char *item; (item = strtok_r(rest, ", \t", &rest));) {
        json_auto_t *value = json_string(item);
        bool is_new = value;
        for (size_t i = 0; i < json_array_size(list); i++)
            is_new &= !json_equal(value, json_array_get(list, i));
        if (!value)
            return diag_fail(diag, -EINVAL, "--%s takes UTF-8 text", info->name);
        if (is_new)
            json_array_append(list, value);
    }
    if (json_array_size(list) == 0)
        return diag_fail(diag, -EINVAL, "--%s needs a value: %s", info->name, info->placeholder);
    return 0;
}

static int set_option(Options *options, Option option, const char *text, Diag *diag) {
    OptionInfo as_taken = option_info[option];
    if (option == OPT_SHAPE && options->takes_any_shape)
        as_taken.kind = VALUE_SCALARS;
    const OptionInfo *info = &as_taken;
    json_t **slot = &options->values[option];
    if (info->kind == VALUE_TEXTS) {
        *slot = *slot ? *slot : json_array();
        return add_texts(&options->arena, info, text, *slot, diag);
    }
    if (info->kind == VALUE_EACH) {
        *slot = *slot ? *slot : json_array();
        return json_array_append_new(*slot, json_string_nocheck(text));
    }
    if (info->kind < VALUE_INTEGERS) {
        json_auto_t *repeated = NULL;
        return read_value(info, info->name, text, *slot, diag, *slot ? &repeated : slot);
    }
    if (!*slot)
        *slot = json_object();
    for (const char *at = text; *(at += strspn(at, ", \t\r\n"));) {
        const char *end = item_end(info, at);
        char *item = arena_strndup(&options->arena, at, end - at);
        int r = add_item(&options->arena, info, item, *slot, diag);
        if (r < 0)
            return r;
        at = end;
    }
    return 0;
}

static bool is_option(const char *word) {
    return word[0] == '-' && word[1];
}

/* Finds "--name", "--name=VALUE", "-x" or "-xVALUE"; OPT_COUNT if the word is none of them. */
static Option find_option(const char *word, const char **ret_attached) {
    for (Option option = 0; option < OPT_COUNT; option++) {
        const OptionInfo *info = &option_info[option];
        if (word[1] == letters[option] && (!word[2] || info->kind != VALUE_NONE)) {
            *ret_attached = word[2] ? word + 2 : NULL;
            return option;
        }
        if (word[1] != '-' || !starts_with(word + 2, info->name))
            continue;
        const char *rest = word + 2 + strlen(info->name);
        if (!*rest || *rest == '=') {
            *ret_attached = *rest ? rest + 1 : NULL;
            return option;
        }
    }
    *ret_attached = NULL;
    return OPT_COUNT;
}

const char *options_first_operand(char *const *words) {
    for (; *words && is_option(*words) && !streq(*words, "--"); words++) {
        const char *attached;
        Option option = find_option(*words, &attached);
        words +=
            option < OPT_COUNT && option_info[option].kind != VALUE_NONE && !attached && words[1];
    }
    return *words && streq(*words, "--") ? words[1] : *words;
}

static int refuse_option(const char *word, bool exists, OptionSet allowed, Diag *diag) {
    const char *typed = arena_strndup(&diag->arena, word, strcspn(word, "="));
    Suggestion suggestion = {.typed = typed + strspn(typed, "-")};
    for (Option option = 0; option < OPT_COUNT; option++) {
        if (!(allowed >> option & 1))
            continue;
        suggestion_offer(&suggestion, option_name(option));
        if (!suggestion.best && *suggestion.typed &&
            starts_with(option_name(option), suggestion.typed))
            suggestion.best = option_name(option);
    }
    diag_set(diag, exists ? "this command does not take %s" : "there is no option %s", typed);
    if (suggestion.best)
        diag_set(diag, "%s; did you mean --%s?", diag->message, suggestion.best);
    return -EINVAL;
}

/* Moves *cursor past the option's value, if that is the next word. */
static int take_option(Options *options, char *const **cursor, OptionSet allowed, Diag *diag) {
    const char *word = **cursor, *next = (*cursor)[1], *value;
    Option option = find_option(word, &value);
    if (!(allowed >> option & 1) || option == OPT_COUNT)
        return refuse_option(word, option < OPT_COUNT, allowed, diag);
    const OptionInfo *info = &option_info[option];
    if (info->kind == VALUE_NONE)
        return value ? diag_fail(diag, -EINVAL, "--%s takes no value", info->name)
                     : set_option(options, option, "", diag);
    if (!value && (!next || starts_with(next, "--")))
        return diag_fail(diag, -EINVAL, "%s needs a value: %s", word, info->placeholder);
    *cursor += !value;
    int r = set_option(options, option, value ? value : next, diag);
    if (r == 0 && options->swept >> option & 1) {
        options->uses[option] = options->uses[option] ? options->uses[option] : json_array();
        json_array_append_new(options->uses[option], TAKE(options->values[option]));
    }
    return r;
}

int options_parse(Options *options, char *const *words, OptionSet allowed, Diag *diag) {
    for (bool only_operands = false; *words; words++) {
        int r = 0;
        if (only_operands || !is_option(*words))
            vec_push(&options->arena, &options->operands, *words);
        else if (streq(*words, "--"))
            only_operands = true;
        else
            r = take_option(options, &words, allowed, diag);
        if (r < 0)
            return r;
    }
    return 0;
}

void options_done(Options *options) {
    for (Option option = 0; option < OPT_COUNT; option++) {
        json_decref(options->values[option]);
        json_decref(options->uses[option]);
    }
    arena_done(&options->arena);
}

const char *options_text(const Options *options, Option option) {
    return json_string_value(options->values[option]);
}

/* `path` is "member" or "group.member". */
static void set_member(json_t *request, const char *path, json_t *value) {
    const char *dot = strchr(path, '.');
    json_auto_t *change = dot ? json_pack("{s%:{s:O}}", path, (size_t)(dot - path), dot + 1, value)
                              : json_pack("{s:O}", path, value);
    json_object_update_recursive(request, change);
}

void options_fill_request(const Options *options, json_t *request) {
    for (Option option = 0; option < OPT_COUNT; option++)
        if (options->values[option] && option_info[option].member)
            set_member(request, option_info[option].member, options->values[option]);
    if (options->values[OPT_NO_CROSS_CHECK])
        set_member(request, "verify.across_variants", json_false());
}

void options_describe(OptionSet set, Text *out) {
    enum { WIDTH = 24 };
    for (Option option = 0; option < OPT_COUNT; option++) {
        if (!(set >> option & 1))
            continue;
        const OptionInfo *info = &option_info[option];
        CLEANUP(text_done) Text form = {0};
        if (letters[option])
            text_printf(&form, "-%c, ", letters[option]);
        text_printf(&form, "--%s %s", info->name, info->placeholder);
        if (form.length > WIDTH)
            text_printf(&form, "\n  %*s", WIDTH, "");
        text_printf(out, "  %-*s  %s\n", WIDTH, form.data, info->help);
    }
}

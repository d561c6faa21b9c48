#include "base/survey.h"

#include <string.h>

static bool begins_with(const char *text, size_t length, const char *word) {
    return length >= strlen(word) && memcmp(text, word, strlen(word)) == 0;
}

Survey survey_json(const char *text, size_t length) {
    Survey found = {0};
    bool in_string = false;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"')
            in_string = !in_string;
        else if (in_string)
            i += text[i] == '\\';
        else if (text[i] == 'N' || text[i] == 'I')
            found.has_non_finite |= begins_with(text + i, length - i, "NaN") ||
                                    begins_with(text + i, length - i, "Infinity");
        else
            found.values += text[i] == ',' || text[i] == '[' || text[i] == '{';
    }
    return found;
}

#include "cli/ini_text.h"

#include <ctype.h>
#include <string.h>

static bool starts_comment(char letter)
{
    return letter == ';' || letter == '#';
}

bool ini_is_blank_or_comment(const char *text)
{
    text += strspn(text, " \t");
    return !*text || starts_comment(*text);
}

static void trim_end(char *text)
{
    for (size_t length = strlen(text); length > 0 && isblank((unsigned char)text[length - 1]);)
        text[--length] = 0;
}

struct ini_name ini_plain_name(const char *text, size_t length)
{
    struct ini_name name = {0};
    for (size_t at = 0; at < length && at < sizeof name.text - 1; at++)
        name.text[at] = (char)(text[at] == '_' ? '-' : tolower((unsigned char)text[at]));
    trim_end(name.text);
    return name;
}

/* Pasted text can hold these, and a message or a file name with one would look right. */
const char *ini_check_spaces(const char *text)
{
    static const char *const odd_spaces[][2] = {
        {"\u00a0", "a no-break space (U+00A0) stands where a plain one should"},
        {"\u202f", "a no-break space (U+202F) stands where a plain one should"},
        {"\u3000", "a wide space (U+3000) stands where a plain one should"},
        {"\u200b", "the line holds an invisible space (U+200B)"},
        {"\ufeff", "the line holds a byte-order mark (U+FEFF)"},
    };
    for (size_t i = 0; i < sizeof odd_spaces / sizeof odd_spaces[0]; i++)
        if (strstr(text, odd_spaces[i][0]))
            return odd_spaces[i][1];
    return NULL;
}

static const char *drop_quotes(char *value)
{
    char *end = strchr(value + 1, value[0]);
    if (!end)
        return "the quote is not closed";
    if (!ini_is_blank_or_comment(end + 1))
        return "text follows the closing quote";
    *end = 0;
    memmove(value, value + 1, (size_t)(end - value));
    return NULL;
}

/* Any text is a valid file name, so a slip would silently name another file. `comment` is what
 * follows the name: "take #2.pcap" could be one whole. */
static const char *check_bare_file_name(const char *name, const char *comment)
{
    const size_t length = (size_t)(comment - name);
    const bool may_be_name = *comment && comment[1] && !isblank((unsigned char)comment[1]);
    if (memchr(name, ';', length) || (may_be_name && *comment == ';'))
        return "';' may start a comment; put the file name in quotes";
    if (memmem(name, length, "# ", 2) || may_be_name)
        return "'#' may start a comment; put the file name in quotes";
    if (memchr(name, '"', length))
        return "a quote stands within the file name; put the whole name in quotes";
    return *name == '=' ? "expected one '=' after the key" : NULL;
}

static bool starts_with_curly_quote(const char *value)
{
    static const char *const quotes[] = {"\u2018", "\u2019", "\u201c", "\u201d", "\u201e"};
    for (size_t i = 0; i < sizeof quotes / sizeof quotes[0]; i++)
        if (strncmp(value, quotes[i], strlen(quotes[i])) == 0)
            return true;
    return false;
}

const char *ini_unwrap_value(char *value, bool is_file_name)
{
    if (value[0] == '"' || value[0] == '\'')
        return drop_quotes(value);
    if (starts_with_curly_quote(value))
        return "the quotes are curly; use plain ones, or none";
    char *end = value;
    while (*end && !(starts_comment(*end) && (end == value || isblank((unsigned char)end[-1]))))
        end++;
    const char *problem = is_file_name ? check_bare_file_name(value, end) : NULL;
    *end = 0;
    trim_end(value);
    return problem ? problem : ini_check_spaces(value);
}

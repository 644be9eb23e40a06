#include "cli/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

double per_second(uint64_t count, double seconds)
{
    return seconds > 0 ? (double)count / seconds : 0;
}

struct phrase number_of(uint64_t number)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, number);
    struct phrase phrase = {0};
    size_t used = 0;
    for (int at = 0; at < length; at++) {
        if (at > 0 && (length - at) % 3 == 0)
            phrase.text[used++] = ',';
        phrase.text[used++] = digits[at];
    }
    return phrase;
}

struct phrase count_of(uint64_t count, const char *noun)
{
    struct phrase phrase = number_of(count);
    size_t used = strlen(phrase.text);
    snprintf(phrase.text + used, sizeof phrase.text - used, " %s%s", noun, count == 1 ? "" : "s");
    return phrase;
}

/* Three digits, in the best of `units`: a NULL-ended list, each 1,000 of the one before. */
static struct phrase scaled(double amount, const char *separator, const char *const *units,
                            const char *suffix)
{
    for (; amount >= 999.5 && units[1]; units++)
        amount /= 1000;
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*g%s%s%s", amount < 999.5 ? 3 : 12, amount,
             separator, *units, suffix);
    return phrase;
}

static struct phrase scaled_bytes(double amount, const char *suffix)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB", "PB", "EB", NULL};
    return scaled(amount, " ", units, suffix);
}

struct phrase size_of(uint64_t bytes)
{
    return scaled_bytes((double)bytes, "");
}

struct phrase signed_size_of(int64_t bytes)
{
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%s%.30s", bytes < 0 ? "-" : "",
             scaled_bytes(fabs((double)bytes), "").text);
    return phrase;
}

struct phrase setting_size_of(uint64_t bytes)
{
    struct phrase phrase = size_of(bytes);
    for (int power = 1; power <= 3; power++) {
        const uint64_t count = bytes >> 10 * power;
        if (count < 10000 && count << 10 * power == bytes)
            snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 " %ciB", count, "KMG"[power - 1]);
    }
    return phrase;
}

struct phrase rate_of(uint64_t bytes, double seconds)
{
    return scaled_bytes(per_second(bytes, seconds), "/s");
}

struct phrase traffic_of(uint64_t packets, uint64_t bytes, double seconds)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", NULL};
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.30s, %.30s",
             scaled(per_second(packets, seconds), " ", prefixes, "pps").text,
             scaled(8 * per_second(bytes, seconds), " ", prefixes, "bit/s").text);
    return phrase;
}

struct phrase time_of(double seconds)
{
    struct phrase phrase;
    if (seconds < 1)
        snprintf(phrase.text, sizeof phrase.text, "%.1f ms", seconds * 1000);
    else
        snprintf(phrase.text, sizeof phrase.text, "%.2f s", seconds);
    return phrase;
}

struct phrase duration_of(uint64_t nanoseconds, const char *separator)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    return scaled((double)nanoseconds, separator, units, "");
}

double percentage(int64_t part, uint64_t whole)
{
    return whole > 0 ? 100 * (double)part / (double)whole : 0;
}

struct phrase percent_of(int64_t part, uint64_t whole)
{
    const double percent = percentage(part, whole);
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.1f%%", fabs(percent) < 0.05 ? 0 : percent);
    return phrase;
}

struct phrase share_of(uint64_t part, uint64_t whole)
{
    if (part > 0 && percentage((int64_t)part, whole) < 0.1)
        return (struct phrase){"under 0.1%"};
    return percent_of((int64_t)part, whole);
}

struct printable printable_text(const char *text)
{
    struct printable printable;
    char *out = printable.text;
    const char *end = text + strnlen(text, sizeof printable.text / 4 - 1);
    for (const char *in = text; in < end;) {
        size_t left = (size_t)(end - in);
        wchar_t letter = 0;
        size_t length = mbrtowc(&letter, in, left, &(mbstate_t){0});
        if (length > left || !iswprint((wint_t)letter)) {
            out += sprintf(out, "\\x%02x", (unsigned char)*in++);
            continue;
        }
        out = mempcpy(out, in, length);
        in += length;
    }
    *out = 0;
    return printable;
}

void print_notice(const char *format, ...)
{
    char text[sizeof((weir_error *)0)->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "weir: %s\n", printable_text(text).text);
}

void print_error(const weir_error *error)
{
    print_notice("%s", error->message);
}

/* Figures and messages as people read them. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <stdint.h>

#include <weir/error.h>

struct phrase {
    char text[64];
};

/* 0 if no time has passed. */
double per_second(uint64_t count, double seconds);

/* "12,345". */
struct phrase number_of(uint64_t number);
/* "1 packet", "12,345 packets". */
struct phrase count_of(uint64_t count, const char *noun);
/* "512 B", "1.25 GB": powers of 1,000. */
struct phrase size_of(uint64_t bytes);
/* The same, or "-1.25 GB". */
struct phrase signed_size_of(int64_t bytes);
/* "64 KiB", "1 GiB", for a size that was likely given so; any other as size_of has it. */
struct phrase setting_size_of(uint64_t bytes);
/* "1.25 GB/s". */
struct phrase rate_of(uint64_t bytes, double seconds);
/* "1.25 Mpps, 10.2 Gbit/s". */
struct phrase traffic_of(uint64_t packets, uint64_t bytes, double seconds);
/* "2.1 ms", "12.50 s". */
struct phrase time_of(double seconds);
/* "750 ns", "4.99 ms", "90 s", with `separator` before the unit. */
struct phrase duration_of(uint64_t nanoseconds, const char *separator);
/* "12.5%", "under 0.1%". */
struct phrase share_of(uint64_t part, uint64_t whole);
/* "12.5%", "-0.3%", "0.0%": for columns. */
struct phrase percent_of(int64_t part, uint64_t whole);
double percentage(int64_t part, uint64_t whole);

struct printable {
    char text[4 * sizeof((weir_error *)0)->message];
};

/* Valid UTF-8, with \xNN for control characters and for bytes that are not text. It is clipped to
 * the length of a message. */
struct printable printable_text(const char *text);

/* A line on stderr, which -q does not hide. */
void print_notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
void print_error(const weir_error *error);

#endif

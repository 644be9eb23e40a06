#include "dpdk/messages.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_errno.h>
#include <rte_log.h>

static _Thread_local struct {
    char text[256];
    size_t size;
    bool is_whole;
} first_line;

static _Thread_local bool holds_console;
static FILE *real_stdout, *real_stderr;
static bool echoes_log;

static void note(const char *text, size_t size)
{
    for (size_t i = 0; i < size && !first_line.is_whole; i++)
        if (text[i] == '\n')
            first_line.is_whole = first_line.size > 0;
        else if (first_line.size + 1 < sizeof first_line.text)
            first_line.text[first_line.size++] = text[i];
}

static ssize_t write_log(void *unused, const char *text, size_t size)
{
    (void)unused;
    if (rte_log_cur_msg_loglevel() <= (int)RTE_LOG_ERR)
        note(text, size);
    if (echoes_log)
        fwrite(text, 1, size, holds_console ? real_stderr : stderr);
    return (ssize_t)size;
}

static ssize_t write_console(void *real, const char *text, size_t size)
{
    if (!holds_console)
        return (ssize_t)fwrite(text, 1, size, real);
    if (real == real_stderr)
        note(text, size);
    return (ssize_t)size;
}

/* It is never closed, as another thread may still have it in hand. */
static FILE *open_stream(cookie_write_function_t *write, FILE *real)
{
    FILE *stream = fopencookie(real, "w", (cookie_io_functions_t){.write = write});
    if (!stream)
        return real;
    setvbuf(stream, NULL, _IONBF, 0);
    return stream;
}

void messages_take_log(bool echoes)
{
    echoes_log = echoes;
    rte_openlog_stream(open_stream(write_log, stderr));
}

void messages_hold_console(void)
{
    holds_console = true;
    real_stdout = stdout;
    real_stderr = stderr;
    stdout = open_stream(write_console, real_stdout);
    stderr = open_stream(write_console, real_stderr);
}

void messages_free_console(void)
{
    stdout = real_stdout;
    stderr = real_stderr;
    holds_console = false;
}

void messages_forget(void)
{
    memset(&first_line, 0, sizeof first_line);
}

const char *messages_cause(int code)
{
    if (first_line.size > 0 && first_line.text[first_line.size - 1] == '.')
        first_line.text[--first_line.size] = '\0';
    return first_line.size > 0 ? first_line.text : rte_strerror(abs(code));
}

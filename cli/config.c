#include "cli/config.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <ini.h>

#include "cli/ini_text.h"

enum { MAX_LINE = 64 << 10 };

struct config {
    struct options *options;
    struct options unused; /* takes the values that are only checked */
    const char *path;
    FILE *file;
    unsigned line;
    const struct command *section; /* NULL before the first */
    /* Where each option was given: before any section, and in the running command's. */
    unsigned top_lines[OPTION_ID_COUNT], section_lines[OPTION_ID_COUNT];
    weir_status status;
    weir_error *error;
};

__attribute__((format(printf, 2, 3))) static bool refuse(struct config *config, const char *format,
                                                         ...)
{
    char cause[sizeof config->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    config->status = weir_fail(config->error, WEIR_ERROR_ARGUMENT, "%s:%u: %s", config->path,
                               config->line, cause);
    return false;
}

/* Takes NULL, or what is wrong with the line. */
static bool passes(struct config *config, const char *problem)
{
    return !problem || refuse(config, "%s", problem);
}

/* inih would pass over an unknown section that is empty, and over text after the bracket. */
static bool enter_section(struct config *config, const char *heading)
{
    const char *start = heading + 1 + strspn(heading + 1, " \t");
    const char *end = strchr(start, ']');
    if (!end || !ini_is_blank_or_comment(end + 1))
        return refuse(config, "expected [SECTION] on a line of its own");
    struct ini_name name = ini_plain_name(start, (size_t)(end - start));
    config->section = find_command(name.text);
    if (!config->section)
        return refuse(config, "unknown section [%s]; sections are named after commands", name.text);
    return true;
}

static bool ends_line(FILE *file, int letter)
{
    if (letter != '\r')
        return letter == '\n' || letter == EOF;
    int next = getc(file);
    if (next != '\n')
        ungetc(next, file);
    return true;
}

/* Unlike fgets, this neither splits a long line nor hides what follows a zero byte or a lone CR. */
static bool read_whole_line(struct config *config, char *line, size_t room)
{
    int letter = getc(config->file);
    if (letter == EOF)
        return false;
    config->line++;
    size_t length = 0;
    for (; !ends_line(config->file, letter); letter = getc(config->file)) {
        if (letter == 0)
            return refuse(config, "the file is UTF-16 or not text; save it as UTF-8");
        if (length + 2 >= room)
            return refuse(config, "the line is longer than %zu bytes", length);
        line[length++] = (char)letter;
    }
    line[length] = 0;
    return true;
}

/* inih's reader. It ends the file at the first mistake. */
static char *next_line(char *line, int room, void *context)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct config *config = context;
    if (config->status != WEIR_OK || !read_whole_line(config, line, (size_t)room))
        return NULL;
    const char *start = line;
    if (config->line == 1 && strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        start += strlen(byte_order_mark);
    while (isspace((unsigned char)*start))
        start++;
    return *start != '[' || enter_section(config, start) ? line : NULL;
}

static bool refuse_key(struct config *config, const char *key, const struct command *command)
{
    const struct option_spec *spec = find_option(key, ~0U);
    for (const struct command *other = command_table; spec && other->name; other++)
        if (spec->commands & other->id)
            return refuse(config, "%s has no option '%s'; put it under [%s]", command->name, key,
                          other->name);
    return refuse(config, "unknown key '%s'; see 'weir %s --help'", key, command->name);
}

/* To `run`, the sections of its stages are a part of its own. */
static bool is_in_stage(const struct config *config)
{
    return config->options->command->id == RUN && config->section && config->section->id & STAGES;
}

/* A flag wins over the file, so the section of a stage that --stages leaves out is only checked. */
static bool is_in_chosen_stage(const struct config *config)
{
    const struct options *options = config->options;
    return is_in_stage(config) &&
           (!option_is_flag(options, OPTION_STAGES) ||
            options->given[OPTION_STAGES].value.stages.ids & config->section->id);
}

static bool store_value(struct config *config, const struct option_spec *spec, const char *value)
{
    struct options *options = config->options;
    /* Files and interfaces are one list, which is replaced as a whole. */
    bool is_input = is_input_option(spec->id);
    enum option_id id = is_input ? OPTION_READ : spec->id;
    bool has_flag =
        option_is_flag(options, id) || (is_input && option_is_flag(options, OPTION_INTERFACE));
    bool applies =
        !config->section || config->section == options->command || is_in_chosen_stage(config);

    unsigned *earlier = config->section ? &config->section_lines[id] : &config->top_lines[id];
    if (applies && *earlier > 0 && !is_input)
        return refuse(config, "'%s' is already set on line %u", spec->name, *earlier);
    /* A section's inputs take the place of those before any section. */
    if (applies && *earlier == 0 && is_input && !has_flag)
        options_forget_inputs(options);
    if (applies)
        *earlier = config->line;

    struct options *taker = applies && !has_flag ? options : &config->unused;
    config->status = options_set(taker, spec, value, config->line, config->error);
    taker->given[spec->id].section = config->section;
    return config->status == WEIR_OK;
}

/* Decoding has one possible result, so it can pass over what a shared file sets for the others.
 * That includes `memory`, which there is the size of the window for duplicates. */
static bool is_meant_for_others(const struct config *config, const char *key)
{
    const struct option_spec *own = find_option(key, DECODE);
    return !config->section && config->options->command->id == DECODE &&
           (own ? own->id == OPTION_CACHE_LIMIT : find_option(key, ~0U) != NULL);
}

/* What a key of a stage's section means to `run`, or NULL once it is refused. A filter there would
 * seem to be that stage's alone, and would silently take packets from the others. */
static const struct option_spec *option_of_stage(struct config *config,
                                                 const struct option_spec *spec)
{
    if ((spec->commands & STAGES) == STAGES) {
        refuse(config, "'%s' applies to the whole chain; put it under [run]", spec->name);
        return NULL;
    }
    if (spec->commands & RUN)
        return spec;
    return find_option(spec->id == OPTION_WRITE ? "fingerprints" : "fingerprint-format", RUN);
}

/* inih's handler. `text` is NULL for a line with no '='. */
static int take_key(void *context, const char *section, const char *key, const char *text)
{
    (void)section;
    struct config *config = context;
    const struct command *command = config->section ? config->section : config->options->command;
    struct ini_name name = ini_plain_name(key, text ? strlen(key) : strcspn(key, ";#"));
    const struct option_spec *spec = find_option(name.text, command->id);
    if (!passes(config, ini_check_spaces(name.text)))
        return false;
    if (is_meant_for_others(config, name.text))
        return true;
    if (!text && (!spec || spec->argument))
        return refuse(config, "expected KEY = VALUE, but found '%s'", key);
    if (!spec)
        return refuse_key(config, name.text, command);
    if (spec->id == OPTION_CONFIG || spec->id == OPTION_HELP)
        return refuse(config, "'%s' works only on the command line", spec->name);
    if (is_in_stage(config))
        spec = option_of_stage(config, spec);
    if (!spec)
        return false;

    char value[MAX_LINE];
    snprintf(value, sizeof value, "%s", text ? text : "yes");
    return passes(config, ini_unwrap_value(value, spec->parse == parse_path)) &&
           store_value(config, spec, value);
}

static weir_status parse_file(struct config *config)
{
    ini_max_line = MAX_LINE;
    ini_allow_multiline = false;       /* an indented key is a key */
    ini_allow_inline_comments = false; /* inih would find them inside quotes too */
    ini_allow_no_value = true;
    int bad_line = ini_parse_stream(next_line, config, take_key, config);
    if (ferror(config->file))
        return weir_fail_errno(config->error, "cannot read %s", config->path);
    if (config->status == WEIR_OK && bad_line != 0)
        return weir_fail(config->error, WEIR_ERROR_ARGUMENT, "%s:%d: expected KEY = VALUE",
                         config->path, bad_line);
    return config->status;
}

weir_status read_config(struct options *options, weir_error *error)
{
    const char *path = option_text(options, OPTION_CONFIG);
    if (!path)
        return WEIR_OK;
    struct config config = {.options = options, .path = path, .error = error};
    config.file = fopen(path, "re");
    if (!config.file)
        return weir_fail_errno(error, "cannot open %s", path);

    /* Messages about the unused values name the file too. */
    config.status = options_set(&config.unused, options->given[OPTION_CONFIG].spec, path, 0, error);
    weir_status status = parse_file(&config);
    options_free(&config.unused);
    fclose(config.file);
    return status;
}
